#pragma once
// What the convolutional encoders share.
#include <wick/modules/encoders.h>

namespace wick::detail {

/// The dimensions of `input` that come before an observation's `shape`.
c10::IntArrayRef sizes_before(const torch::Tensor& input, c10::IntArrayRef shape,
                              const char* module);

struct Planes {
  int64_t count, height, width;
};

/// Whether none is negative, or so large that a product of two could overflow.
bool are_sizes(c10::IntArrayRef numbers, int64_t least = 1);

/// Of an observation. It throws if the shape is not an image's.
Planes planes_of_image(c10::IntArrayRef shape, bool channels_last);

/// [*, *shape] -> [images, channels, height, width] in `dtype`. A uint8 input is divided by 255.
torch::Tensor as_float_images(const torch::Tensor& input, c10::IntArrayRef shape,
                              bool channels_last, torch::Dtype dtype);

/// The gain of a layer that an activation follows.
double hidden_gain(Init init);

/// Registers a filter's parameters in `holder`. It starts as a Linear over one patch would.
ConvNet::Filter draw_filter(Module& holder, int64_t in, int64_t out, int64_t kernel, Init init,
                            Rng& rng);

}  // namespace wick::detail
