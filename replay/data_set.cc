#include <wick/replay/data_set.h>

#include <wick/replay/detail/convert_data.h>
#include <wick/replay/detail/data_steps.h>
#include <wick/replay/detail/replay_file_checks.h>

namespace wick {

DataSet::DataSet(std::filesystem::path path, const std::string& python) : path_(std::move(path)) {
  std::optional<Safetensors> file = detail::convert_data(path_, python);
  const bool is_converted = file.has_value();
  if (!is_converted) file = load_safetensors(path_);
  if (!is_converted && (file->metadata.contains("wick.kind") || file->tensors.contains("ends"))) {
    file.reset();
    outline_ = ReplayBuffer::peek(path_);
  } else {
    arrays_ = std::make_shared<detail::DataArrays>(path_.string(), std::move(*file));
  }
}

int64_t DataSet::size() const { return arrays_ ? arrays_->rows() : outline_.numel(); }

EnvSpec DataSet::spec() const {
  TORCH_CHECK_VALUE(
      arrays_, path_.string(),
      " is a replay file, which does not say what its spaces are. Name its environment.");
  return arrays_->infer_spec();
}

std::vector<std::string> DataSet::add_to(ReplayBuffer& buffer, const StepLayout& layout) const {
  if (!arrays_) detail::check_replay_fits(path_, outline_, layout.spec, layout.action);
  TORCH_CHECK_VALUE(size() <= buffer.options().capacity, path_.string(), " has ", size(),
                    " steps, and the replay capacity of ", buffer.options().capacity,
                    " would drop some. Raise it.");
  if (!arrays_) {
    buffer.extend_from(path_);
    return {};
  }
  const detail::DataSteps steps(*arrays_, layout.spec, layout.action, layout.outcomes);
  int64_t count = 0;
  steps.for_each_piece([&](const TensorDict& piece) { count += piece.numel(); });  // It checks all.
  if (count == 0)
    arrays_->fail("no row is followed by another of its episode. Add \"next_observation\".");
  steps.for_each_piece([&](TensorDict piece) {
    if (!layout.outcomes) {
      // The store of frames needs next images. These share their frames, and nothing reads them.
      for (const Key& key : buffer.options().image_keys)
        piece.set(buffer.options().keys.next / key, piece.at(key));
    }
    if (piece.numel() > 0) buffer.extend(piece.update(layout.zeros.zero(piece.batch_size())));
  });
  return steps.notes();
}

}  // namespace wick
