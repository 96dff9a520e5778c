#pragma once
// Comes before any Highway header. On x86, SSE2, AVX2 and AVX-512 cover every machine, and on Arm
// the NEON that all have. Register tiles are arrays of vectors, which scalable instruction sets do
// not allow.
#define HWY_DISABLED_TARGETS                                                                   \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_SVE | \
   HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_NEON | HWY_NEON_BF16)
