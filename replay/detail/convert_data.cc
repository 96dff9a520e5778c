#include <wick/replay/detail/convert_data.h>

#include <wick/envs/detail/python.h>
#include <wick/replay/detail/convert_data_source.h>

#include <c10/util/tempfile.h>
#include <unistd.h>

#include <fstream>

namespace wick::detail {
namespace {

/// It starts with the length of its JSON header, in eight bytes of which the last are 0.
bool is_safetensors(const std::filesystem::path& path) {
  std::string start(9, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with(std::string_view("\0\0\0\0{", 5));
}

/// The converter's name for the kind of data, or null.
const char* kind_to_convert(const std::filesystem::path& path) {
  if (minari_folder(path)) return "minari";
  if (is_safetensors(path)) return nullptr;
  std::string ending = path.extension();
  for (char& letter : ending) letter = static_cast<char>(std::tolower(letter));
  if (ending == ".npz") return "npz";
  if (ending == ".csv" || ending == ".tsv" || ending == ".txt") return "csv";
  for (const char* other : {".npy", ".pkl", ".pickle", ".pt", ".pth", ".h5", ".hdf5", ".parquet",
                            ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".mat", ".gz", ".zip"}) {
    TORCH_CHECK_VALUE(
        ending != other, path.string(), ": Wick does not read ", other,
        " files. Save the steps as .npz, .safetensors or CSV, or as a Minari data set.");
  }
  return nullptr;
}

}  // namespace

std::optional<std::filesystem::path> minari_folder(const std::filesystem::path& path) {
  const bool is_its_file = path.filename() == "metadata.json" || path.stem() == "main_data";
  const std::filesystem::path start = is_its_file ? absolute(path).parent_path() : path;
  for (const std::filesystem::path& folder : {start / "data", start}) {
    if (is_directory(folder) && exists(folder / "metadata.json")) return folder;
  }
  return std::nullopt;
}

std::optional<Safetensors> convert_data(const std::filesystem::path& path,
                                        const std::string& python) {
  const char* kind = kind_to_convert(path);
  if (!kind) return std::nullopt;
  TORCH_CHECK_VALUE(exists(path), "There is no file ", path.string(), ".");
  const c10::TempFile target = c10::make_tempfile("wick-data-");
  const ExitStatus status =
      start_python(python, {.arguments = {"-c", "import os; exec(os.environ.pop('WICK_CONVERT'))",
                                          kind, minari_folder(path).value_or(path), target.name},
                            .environment = {{"WICK_CONVERT", kConvertData}},
                            .descriptors = {{STDOUT_FILENO, STDERR_FILENO}}})
          .wait();
  constexpr int kRefused = 3;
  TORCH_CHECK_VALUE(status.code != kRefused, path.string(), ": ",
                    std::ifstream(target.name).rdbuf());
  TORCH_CHECK_VALUE(status.ok(), python_program(python), " ", status.str(), " while reading ",
                    path.string(), ". Check that it is Python 3.10 or later.");
  return load_safetensors(target.name);
}

}  // namespace wick::detail
