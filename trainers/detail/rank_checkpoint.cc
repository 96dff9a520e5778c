#include <wick/trainers/detail/rank_checkpoint.h>

#include <wick/core/communicator.h>
#include <wick/core/detail/file.h>
#include <wick/core/detail/file_format.h>
#include <wick/trainers/checkpoint.h>
#include <wick/trainers/detail/run_folder.h>

#include <nlohmann/json.hpp>

namespace wick::detail {
namespace {

/// Where the other ranks' files are, and each rank's checksum. Rank 0's is empty.
struct RankFiles {
  int64_t serial = 0;
  std::vector<std::string> crc32c = {""};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankFiles, serial, crc32c)

RankFiles rank_files_of(const Safetensors& main) {
  const auto listed = main.metadata.find("wick.ranks");
  try {
    return listed == main.metadata.end() ? RankFiles()
                                         : nlohmann::json::parse(listed->second).get<RankFiles>();
  } catch (const nlohmann::json::exception&) {
    TORCH_CHECK_VALUE(false, kCheckpointFile, " is damaged: its list of ranks is malformed.");
  }
}

std::filesystem::path own_file(const std::filesystem::path& folder, int64_t serial) {
  return folder / "ranks" / std::to_string(serial) /
         c10::str("rank", communicator().rank(), ".safetensors");
}

/// Makes a folder that no earlier checkpoint has, finished or not, and returns its number.
int64_t make_rank_folder(const std::filesystem::path& ranks) {
  create_directories(ranks);
  int64_t serial = 1;
  for (const auto& entry : std::filesystem::directory_iterator(ranks))
    serial =
        std::max<int64_t>(serial, std::strtol(entry.path().filename().c_str(), nullptr, 10) + 1);
  create_directory(ranks / std::to_string(serial));
  sync_file(ranks);
  return serial;
}

}  // namespace

void save_own_checkpoint(const std::filesystem::path& folder, Safetensors contents) {
  Communicator& ranks = communicator();
  if (ranks.size() == 1) {
    save_checkpoint(folder / kCheckpointFile, std::move(contents));
    return;
  }
  const int64_t made = ranks.rank() == 0 ? make_rank_folder(folder / "ranks") : 0;
  const auto serial = static_cast<int64_t>(ranks.gather_numbers(static_cast<double>(made))[0]);
  if (ranks.rank() > 0) {
    ranks.gather(save_checkpoint(own_file(folder, serial), std::move(contents)));
    return;
  }
  contents.metadata["wick.ranks"] = nlohmann::json(RankFiles{serial, ranks.gather("")}).dump();
  save_checkpoint(folder / kCheckpointFile, std::move(contents));
  for (const auto& entry : std::filesystem::directory_iterator(folder / "ranks")) {
    std::error_code left_for_next_time;
    if (entry.path().filename() != std::to_string(serial))
      remove_all(entry.path(), left_for_next_time);
  }
}

void check_same_ranks(const Safetensors& main) {
  const auto saved = std::ssize(rank_files_of(main).crc32c);
  TORCH_CHECK_VALUE(saved == communicator().size(), "The checkpoint was made by ", saved,
                    saved == 1 ? " rank" : " ranks", ", and this job has ", communicator().size(),
                    ". Resume it with as many, or start a new run with init.from.");
}

Safetensors load_own_checkpoint(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kCheckpointFile;
  const int rank = communicator().rank();
  Safetensors main = rank == 0 ? load_checkpoint(path) : kCheckpointFormat.load(path);
  check_same_ranks(main);
  if (rank == 0) return main;

  const RankFiles files = rank_files_of(main);
  const std::filesystem::path file = own_file(folder, files.serial);
  TORCH_CHECK_VALUE(exists(file), path.string(), " needs ", file.string(),
                    ", which is missing. Copy the whole folder.");
  Safetensors own = load_checkpoint(file);
  const std::string& checksum = own.metadata["wick.crc32c"];  // None, if it was edited on purpose.
  TORCH_CHECK_VALUE(checksum.empty() || checksum == files.crc32c[rank], file.string(),
                    " is not the file that ", path.string(),
                    " was saved with: their checksums differ.");
  return own;
}

}  // namespace wick::detail
