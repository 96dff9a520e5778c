#include <wick/modules/detail/images.h>

#include <numbers>

namespace wick::detail {

c10::IntArrayRef sizes_before(const torch::Tensor& input, c10::IntArrayRef shape,
                              const char* module) {
  const int64_t dims = input.dim() - std::ssize(shape);
  TORCH_CHECK_VALUE(dims >= 0 && input.sizes().slice(dims) == shape, "This ", module,
                    " takes observations of shape ", shape, ", and its input has shape ",
                    input.sizes(), ".");
  return input.sizes().slice(0, dims);
}

bool are_sizes(c10::IntArrayRef numbers, int64_t least) {
  return std::ranges::all_of(numbers,
                             [=](int64_t size) { return size >= least && size < 1 << 24; });
}

Planes planes_of_image(c10::IntArrayRef shape, bool channels_last) {
  const size_t back = channels_last ? 3 : 2;
  TORCH_CHECK_VALUE(shape.size() >= back && shape.size() <= 4 && are_sizes(shape),
                    "Convolutions need images [..., height, width",
                    channels_last ? ", colours" : "", "] of up to 4 dimensions, found the shape ",
                    shape, ".");
  const size_t front = shape.size() - back;
  return {c10::multiply_integers(shape.slice(0, front)) * (channels_last ? shape.back() : 1),
          shape[front], shape[front + 1]};
}

torch::Tensor as_float_images(const torch::Tensor& input, c10::IntArrayRef shape,
                              bool channels_last, torch::Dtype dtype) {
  const auto [count, height, width] = planes_of_image(shape, channels_last);
  const int64_t images = input.numel() / (count * height * width);
  const torch::Tensor x = (channels_last ? input.movedim(-1, -3) : input)
                              .reshape({images, count, height, width})
                              .to(dtype);
  return input.scalar_type() == torch::kByte ? x.div_(255) : x;
}

double hidden_gain(Init init) { return init == Init::kOrthogonal ? std::numbers::sqrt2 : 1; }

ConvNet::Filter draw_filter(Module& holder, int64_t in, int64_t out, int64_t kernel, Init init,
                            Rng& rng) {
  const Linear drawn(in * kernel * kernel, out, rng, init, hidden_gain(init));
  return {holder.register_parameter(
              "weight", drawn.weight().detach().view({out, in, kernel, kernel}).clone()),
          holder.register_parameter("bias", drawn.bias().detach().clone()), 1};
}

}  // namespace wick::detail
