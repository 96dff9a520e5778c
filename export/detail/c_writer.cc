// The header has one function, with the weights and the arrays of its values inside it. So its only
// other names are macros, and a parameter, which begins with in_ or out_, can hide nothing.
#include <wick/export/detail/c_writer.h>

#include <wick/export/detail/c_statements.h>
#include <wick/export/detail/c_text.h>

#include <algorithm>
#include <set>

namespace wick::detail::ir {
namespace {

constexpr std::string_view kHeaderCode = R"(/* A policy exported by Wick, for C99 and C++.
 *
 * $p_act gives the action for one step's raw observations. It is reentrant, and uses no heap.
 * Its arrays take $s bytes of stack.
 */
#ifndef $p_WICK_H
#define $p_WICK_H

#include <math.h>

$m
static inline void $p_act($a) {
$b}

#endif
)";

int64_t c_size(Type type) {
  using enum Type;
  if (type == kDouble || type == kInt64) return 8;
  if (type == kFloat || type == kInt32) return 4;
  return type == kInt16 ? 2 : 1;
}

class CWriter {
 public:
  CWriter(const Graph& graph, std::string prefix) : graph_(graph), prefix_(std::move(prefix)) {
    const std::vector<Value> schedule = graph.schedule();
    for (const Value value : schedule) {
      for (const Value operand : graph[value].operands) last_use_[owner(operand)] = value;
    }
    // Outputs are written last, so that a caller can update its state in place.
    std::vector<std::pair<Port, std::string>> outputs;
    for (const Port& port : graph.ports()) {
      const std::string name = add_parameter(port);
      if (port.is_output) {
        outputs.emplace_back(port, name);
        last_use_[owner(port.value)] = kNever;
      } else {
        names_.emplace(port.value, name);
        if (!last_use_.contains(port.value)) statements_ += spell("  (void)", name, ";\n");
      }
    }
    for (const Value value : schedule) add_node(value);
    for (const auto& [port, name] : outputs)
      statements_ += c_output(graph_, names_, port.value, name, port_type(port));
  }

  std::string text() const {
    std::string body = constants_;
    int64_t stack_bytes = 0;
    for (const Array& array : arrays_) {
      body += spell("  ", c_type(array.type), ' ', array.name, '[', array.size, "];\n");
      stack_bytes += c_size(array.type) * array.size;
    }
    return fill_in(kHeaderCode, {{'p', prefix_},
                                 {'s', spell(stack_bytes)},
                                 {'m', macros_},
                                 {'a', parameters_},
                                 {'b', body + statements_}});
  }

 private:
  static constexpr Value kNever = -1;

  /// It holds one value after another.
  struct Array {
    std::string name;
    Type type;
    int64_t size = 0;
    Value busy_until = 0;
  };

  Value owner(Value value) const { return graph_.as_view(value).operands[0]; }
  Type port_type(const Port& port) const {
    return port.is_choice ? Type::kInt32 : graph_[port.value].type;
  }

  std::string unused_words(const std::string& key) {
    std::string words = c_words(key);
    for (int n = 2; !words_.insert(words).second; ++n) words = spell(c_words(key), '_', n);
    return words;
  }

  std::string add_parameter(const Port& port) {
    const std::string words = unused_words(port.name);
    const std::string macro = spell("#define ", upper_case(prefix_), '_', upper_case(words));
    macros_ += spell(macro, "_SIZE ", count(graph_[port.value].shape), " /* ", c_quoted(port.name),
                     " */\n");
    if (port.choices > 0) macros_ += spell(macro, "_COUNT ", port.choices, '\n');

    std::string name = spell(port.is_output ? "out_" : "in_", words);
    parameters_ += spell(parameters_.empty() ? "" : ", ", port.is_output ? "" : "const ",
                         c_type(port_type(port)), "* ", name);
    return name;
  }

  void add_node(Value value) {
    const Node& node = graph_[value];
    if (node.op == Op::kInput || node.op == Op::kView) return;
    if (node.op == Op::kConstant) return add_constant(value);
    names_.emplace(value, take_array(value));
    statements_ += c_statements(graph_, names_, value);
  }

  /// The free array that is nearest in size, grown if need be, or else a new one.
  std::string take_array(Value value) {
    const Node& node = graph_[value];
    const int64_t size = count(node.shape);
    Array* best = nullptr;
    for (Array& array : arrays_) {
      if (array.type != node.type || array.busy_until >= value) continue;
      if (!best || std::abs(array.size - size) < std::abs(best->size - size)) best = &array;
    }
    if (!best) best = &arrays_.emplace_back(Array{spell('v', arrays_.size()), node.type});
    best->size = std::max(best->size, size);
    best->busy_until = last_use_.at(value);
    return best->name;
  }

  /// A lone number is written where it is used.
  void add_constant(Value value) {
    const Node& node = graph_[value];
    const int64_t size = count(node.shape);
    if (size == 1) return;
    const std::string& name = names_[value] = spell('c', constant_count_++);
    constants_ += spell("  static const ", c_type(node.type), ' ', name, '[', size, "] = {");
    for (int64_t i = 0; i < size; ++i)
      constants_.append(i % 5 == 0 ? "\n      " : " ").append(c_literal(node, i)).push_back(',');
    constants_ += "\n  };\n";
  }

  const Graph& graph_;
  std::string prefix_, macros_, parameters_, constants_, statements_;
  std::set<std::string> words_;
  CNames names_;
  std::map<Value, Value> last_use_;
  std::vector<Array> arrays_;
  int constant_count_ = 0;
};

}  // namespace

std::string c_header(const Graph& graph, const std::string& prefix) {
  return CWriter(graph, prefix).text();
}

}  // namespace wick::detail::ir
