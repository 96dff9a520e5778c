#pragma once
#include <wick/kernels/matrix.h>
#include <wick/kernels/window.h>

// Max pooling. As in LibTorch, padding never wins, the first of equals does, and NaN beats all.
namespace wick::kernels {

void max_pool(const Window& window, ConstMatrix x, Matrix y);
/// The number of the pixel that each element of y comes from.
void max_pool_winners(const Window& window, ConstMatrix x, Matrix winners);
void max_pool_backward(const Window& window, ConstMatrix x, ConstMatrix dy, Matrix dx);

}  // namespace wick::kernels
