// The header has one function, with the weights and an array for each value inside it. So its only
// other names are macros, and a parameter, which begins with in_ or out_, can hide nothing.
#include <wick/export/detail/c_writer.h>

#include <wick/export/detail/c_text.h>

#include <set>
#include <stdexcept>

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

const char* c_type(Type type) {
  switch (type) {
    case Type::kFloat:
      return "float";
    case Type::kDouble:
      return "double";
    case Type::kBool:
    case Type::kUint8:
      return "unsigned char";
    case Type::kInt8:
      return "signed char";
    case Type::kInt16:
      return "short";
    case Type::kInt32:
    case Type::kChoice:
      return "int";
    case Type::kInt64:
      return "long long";
  }
  throw std::logic_error("The C writer does not know this type.");
}

std::string each_element(std::string_view expression) {
  return spell("  for (long i = 0; i < $n; ++i) $y[i] = ", expression, ";\n");
}

/// The statements of an operation. $y is the result and $n its size; $a, $b and $c are the
/// operands, and $m is the size of $a. $j is the place in $b that broadcasts to i. Along the axis,
/// $a has $l lines, each of which spans $w places in steps of $s. $f is what a shift adds.
std::string c_statements(Op op) {
  switch (op) {
    case Op::kToFloat:
      return each_element("(float)$a[i]");
    case Op::kConcat:
      return "  for (long i = 0; i < $m; ++i) $y[i] = $a[i];\n"
             "  for (long i = $m; i < $n; ++i) $y[i] = $b[i - $m];\n";
    case Op::kLinear:
      return "  for (long i = 0; i < $n; ++i) {\n"
             "    float total = 0;\n"
             "    for (long j = 0; j < $m; ++j) total += $b[i * $m + j] * $a[j];\n"
             "    $y[i] = total + $c[i];\n"
             "  }\n";
    case Op::kTanh:
      return each_element("tanhf($a[i])");
    case Op::kSigmoid:
      return each_element("1 / (1 + expf(-$a[i]))");
    case Op::kRelu:
      return each_element("$a[i] < 0 ? 0 : $a[i]");
    case Op::kElu:
      return each_element("$a[i] < 0 ? expm1f($a[i]) : $a[i]");
    case Op::kSilu:
      return each_element("$a[i] / (1 + expf(-$a[i]))");
    case Op::kGelu:
      return each_element("0.5f * $a[i] * (1 + erff($a[i] * 0.70710678f))");
    case Op::kRound:
      return each_element("rintf($a[i])");
    case Op::kAdd:
      return each_element("$a[i] + $b[$j]");
    case Op::kSub:
      return each_element("$a[i] - $b[$j]");
    case Op::kMul:
      return each_element("$a[i] * $b[$j]");
    case Op::kDiv:
      return each_element("$a[i] / $b[$j]");
    case Op::kMin:
      return each_element("$a[i] > $b[$j] ? $b[$j] : $a[i]");
    case Op::kMax:
      return each_element("$a[i] < $b[$j] ? $b[$j] : $a[i]");
    case Op::kSum:
      return "  for (long i = 0; i < $l; ++i) {\n"
             "    const long first = i / $s * $w + i % $s;\n"
             "    $y[i] = 0;\n"
             "    for (long j = first; j < first + $w; j += $s) $y[i] += $a[j];\n"
             "  }\n";
    case Op::kSoftmax:
      return "  for (long i = 0; i < $l; ++i) {\n"
             "    const long first = i / $s * $w + i % $s, end = first + $w;\n"
             "    float top = $a[first], total = 0;\n"
             "    for (long j = first; j < end; j += $s) top = $a[j] > top ? $a[j] : top;\n"
             "    for (long j = first; j < end; j += $s) total += $y[j] = expf($a[j] - top);\n"
             "    for (long j = first; j < end; j += $s) $y[j] /= total;\n"
             "  }\n";
    case Op::kBest:
      return "  $y[0] = 0;\n"
             "  for (int i = 1; i < $m; ++i) {\n"
             "    if ($a[i] > $a[$y[0]]) $y[0] = i;\n"
             "  }\n";
    case Op::kBestLegal:
      return "  $y[0] = -1;\n"
             "  for (int i = 0; i < $m; ++i) {\n"
             "    if ($b[i] && ($y[0] < 0 || $a[i] > $a[$y[0]])) $y[0] = i;\n"
             "  }\n";
    case Op::kOneHot:
      return each_element("i == $a[0]");
    case Op::kShift:
      return each_element("$a[i] + ($f)");
    case Op::kInput:
    case Op::kConstant:
    case Op::kReshape:
    case Op::kSlice:
    case Op::kTranspose:
    case Op::kConv:
      break;
  }
  throw std::logic_error("The C writer has no statements for this operation.");
}

/// The place in an operand of shape `part` that broadcasts to place i of `whole`.
std::string broadcast_index(const Shape& whole, const Shape& part) {
  if (count(part) == count(whole)) return "i";
  if (count(part) == 1) return "0";
  size_t ones = 0;
  while (part[part.size() - 1 - ones] == 1) ++ones;
  return spell("i / ", count(whole, whole.size() - ones), " % ", count(part));
}

class CWriter {
 public:
  CWriter(const Graph& graph, std::string prefix) : graph_(graph), prefix_(std::move(prefix)) {
    for (const Port& port : graph.ports()) add_port(port);
    for (const Value value : graph.schedule()) add_node(value);
  }

  std::string text() const {
    std::string body = constants_ + statements_;
    // Outputs are written last, so that a caller can update its state in place.
    for (const auto& [name, value] : results_) {
      const std::string size = spell(count(graph_[value].shape));
      body += fill_in(each_element("$a[i]"), {{'n', size}, {'y', name}, {'a', arrays_.at(value)}});
    }
    return fill_in(kHeaderCode, {{'p', prefix_},
                                 {'s', spell(stack_bytes_)},
                                 {'m', macros_},
                                 {'a', parameters_},
                                 {'b', body}});
  }

 private:
  std::string unused_words(const std::string& key) {
    std::string words = c_words(key);
    for (int n = 2; !words_.insert(words).second; ++n) words = spell(c_words(key), '_', n);
    return words;
  }

  void add_port(const Port& port) {
    const Node& node = graph_[port.value];
    const std::string words = unused_words(port.name);
    const std::string macro = spell("#define ", upper_case(prefix_), '_', upper_case(words));
    macros_ += spell(macro, "_SIZE ", count(node.shape), " /* ", c_quoted(port.name), " */\n");
    if (port.choices > 0) macros_ += spell(macro, "_COUNT ", port.choices, '\n');

    const std::string name = spell(port.is_output ? "out_" : "in_", words);
    parameters_ += spell(parameters_.empty() ? "" : ", ", port.is_output ? "" : "const ",
                         c_type(node.type), "* ", name);
    if (port.is_output) {
      results_.emplace(name, port.value);
    } else {
      arrays_.emplace(port.value, name);
    }
  }

  void add_node(Value value) {
    const Node& node = graph_[value];
    if (node.op == Op::kInput) return;
    if (node.op == Op::kReshape || node.op == Op::kSlice) {
      const std::string& whole = arrays_.at(node.operands[0]);
      arrays_.emplace(value, node.first == 0 ? whole : spell('(', whole, " + ", node.first, ')'));
      return;
    }
    const std::string name = spell(node.op == Op::kConstant ? 'c' : 'v', value);
    arrays_.emplace(value, name);
    const std::string array = spell(c_type(node.type), ' ', name, '[', count(node.shape), ']');
    if (node.op == Op::kConstant) {
      add_constant(array, node.numbers);
    } else {
      stack_bytes_ += (node.type == Type::kInt64 ? 8 : 4) * count(node.shape);
      statements_ += spell("  ", array, ";\n", fill_in(c_statements(node.op), fields(value)));
    }
  }

  void add_constant(const std::string& array, const std::vector<float>& numbers) {
    constants_ += spell("  static const ", array, " = {");
    for (size_t i = 0; i < numbers.size(); ++i) {
      constants_.append(i % 5 == 0 ? "\n      " : " ").append(c_float(numbers[i])).push_back(',');
    }
    constants_ += "\n  };\n";
  }

  std::map<char, std::string> fields(Value value) const {
    const Node& node = graph_[value];
    const Shape& shape = graph_[node.operands[0]].shape;
    const int64_t span = count(shape, node.axis), step = count(shape, node.axis + 1);
    std::map<char, std::string> all = {
        {'y', arrays_.at(value)},   {'n', spell(count(node.shape))},
        {'m', spell(count(shape))}, {'l', spell(count(shape) / span * step)},
        {'w', spell(span)},         {'s', spell(step)},
        {'f', spell(node.first)}};
    char letter = 'a';
    for (const Value operand : node.operands) all.emplace(letter++, arrays_.at(operand));
    if (node.operands.size() == 2) {
      all.emplace('j', broadcast_index(shape, graph_[node.operands[1]].shape));
    }
    return all;
  }

  const Graph& graph_;
  std::string prefix_, macros_, parameters_, constants_, statements_;
  std::set<std::string> words_;
  std::map<Value, std::string> arrays_;
  std::map<std::string, Value> results_;  // By the parameter that each is copied to.
  int64_t stack_bytes_ = 0;
};

}  // namespace

std::string c_header(const Graph& graph, const std::string& prefix) {
  return CWriter(graph, prefix).text();
}

}  // namespace wick::detail::ir
