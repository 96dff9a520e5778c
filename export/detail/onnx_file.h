#pragma once
// An ONNX model in the making. Values are known by name.
#include <wick/export/detail/graph.h>

#include <map>
#include <memory>
#include <set>
#include <variant>

namespace wick::detail::ir {

class OnnxFile {
 public:
  using Names = std::vector<std::string>;
  using Attributes = std::map<std::string, std::variant<int64_t, Shape, Type, std::string>>;

  OnnxFile();
  ~OnnxFile();
  OnnxFile(const OnnxFile&) = delete;
  OnnxFile& operator=(const OnnxFile&) = delete;

  /// Ports come first, so that no other value takes one's name. Each has a batch dimension too.
  void declare(const Port& port, const Shape& shape, Type type);
  std::string constant(const Shape& shape, Type type, std::span<const std::byte> bytes);
  /// Adds an operator of opset 17, and returns the name of its result.
  std::string call(const char* op, const Names& inputs, const Attributes& attributes = {});
  void set_output(const std::string& port, const std::string& value);

  /// Checks the model too.
  std::string bytes() const;

 private:
  struct Model;
  std::string fresh_name();

  std::unique_ptr<Model> model_;
  std::set<std::string> ports_;
  size_t next_name_ = 0;
};

}  // namespace wick::detail::ir
