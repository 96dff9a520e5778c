#include <wick/export/detail/c_statements.h>

#include <wick/export/detail/c_text.h>

#include <stdexcept>

namespace wick::detail::ir {
namespace {

using CIndex = std::vector<std::string>;

/// Of the elements $a, $b and $c. Like LibTorch's, a minimum or a maximum with a NaN is NaN.
const char* c_expression(Function function, bool is_float) {
  using enum Function;
  switch (function) {
      // clang-format off
    case kNeg: return "-$a";
    case kAbs: return is_float ? "fabsf($a)" : "$a < 0 ? -$a : $a";
    case kExp: return "expf($a)";
    case kExpm1: return "expm1f($a)";
    case kLog: return "logf($a)";
    case kLog1p: return "log1pf($a)";
    case kSqrt: return "sqrtf($a)";
    case kTanh: return "tanhf($a)";
    case kSigmoid: return "1 / (1 + expf(-$a))";
    case kRelu: return "$a < 0 ? 0 : $a";
    case kElu: return "$a < 0 ? expm1f($a) : $a";
    case kErf: return "erff($a)";
    case kSin: return "sinf($a)";
    case kCos: return "cosf($a)";
    case kFloor: return "floorf($a)";
    case kRound: return "rintf($a)";
    case kAdd: return "$a + $b";
    case kSub: return "$a - $b";
    case kMul: return "$a * $b";
    case kDiv: return "$a / $b";
    case kPow: return "powf($a, $b)";
    case kMin: return is_float ? "$b < $a || $b != $b ? $b : $a" : "$b < $a ? $b : $a";
    case kMax: return is_float ? "$b > $a || $b != $b ? $b : $a" : "$b > $a ? $b : $a";
    case kEqual: return "$a == $b";
    case kNotEqual: return "$a != $b";
    case kLess: return "$a < $b";
    case kLessEqual: return "$a <= $b";
    case kWhere: return "$a ? $b : $c";
    // clang-format on
    case kReluSlope:
    case kTanhSlope:
    case kEluSlope:
    case kGeluSlope:
    case kMishSlope:
    case kSiluSlope:
    case kSilu:
    case kGelu:
    case kMish:
      break;
  }
  throw std::logic_error("The C writer does not know this function.");
}

/// A counter for each axis.
CIndex counters(const Shape& shape) {
  CIndex index;
  for (size_t axis = 0; axis < shape.size(); ++axis) index.push_back(spell('i', axis));
  return index;
}

/// Runs `lines` for each value of the counters of `shape`.
std::string c_loops(const Shape& shape, const std::vector<std::string>& lines) {
  std::string text, indent = " ";
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    text += spell(text.empty() ? " " : "\n ", indent, "for (long i", axis, " = 0; i", axis, " < ",
                  shape[axis], "; ++i", axis, ')');
    indent += "  ";
  }
  if (text.empty()) {
    text = " ";
  } else {
    indent.resize(indent.size() - 2);
  }
  if (lines.size() == 1) return spell(text, ' ', lines[0], '\n');
  text += " {\n";
  for (const std::string& line : lines) text += spell(indent, "   ", line, '\n');
  return spell(text, indent, " }\n");
}

/// The strides match the end of `index`, as in broadcasting.
std::string c_element(const std::string& array, const Shape& strides, int64_t offset,
                      const CIndex& index) {
  std::string place = offset == 0 ? "" : spell(offset);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0) continue;
    place += spell(place.empty() ? "" : " + ", index[index.size() - strides.size() + axis]);
    if (strides[axis] != 1) place += spell(" * ", strides[axis]);
  }
  return spell(array, '[', place.empty() ? "0" : place, ']');
}

/// The loops over a window, for the element of the result at its usual counters.
struct CWindow {
  std::string loops;
  std::string is_inside;  // Empty without padding.
  CIndex source, tap;     // Into the operand, and into the kernel.
};

CWindow c_window(const Node& node, const Shape& operand) {
  const Window& window = node.window;
  CWindow c{.source = counters(node.shape)};
  for (size_t own = 0; own < window.kernel.size(); ++own) {
    const size_t axis = node.shape.size() - window.kernel.size() + own;
    const std::string& k = c.tap.emplace_back(spell('k', own));
    c.loops += spell("for (long ", k, " = 0; ", k, " < ", window.kernel[own], "; ++", k, ") ");
    std::string place = k;
    if (!window.dilations.empty() && window.dilations[own] > 1)
      place += spell(" * ", window.dilations[own]);
    if (node.shape[axis] > 1) place += spell(" + ", c.source[axis], " * ", window.strides[own]);
    if (window.padding[own] > 0) {
      place += spell(" - ", window.padding[own]);
      c.is_inside +=
          spell(c.is_inside.empty() ? "" : " && ", place, " >= 0 && ", place, " < ", operand[axis]);
    }
    c.source[axis] = spell('(', place, ')');
  }
  return c;
}

class CStatements {
 public:
  CStatements(const Graph& graph, const CNames& names) : graph_(graph), names_(names) {}

  std::string of(Value value) const {
    const Node& node = graph_[value];
    const std::vector<Value>& in = node.operands;
    const CIndex i = counters(node.shape);
    switch (node.op) {
      case Op::kCopy:
        return copy(in[0], names_.at(value), node.type);
      case Op::kConcat:
        return concat(value);
      case Op::kMap:
        return map(value);
      case Op::kReduce:
        return reduce(value);
      case Op::kTake:
        return c_loops(node.shape, {spell(at(value, i), " = ", at(in[0], {at(in[1], i)}), ';')});
      case Op::kPut:
        return copy(in[0], names_.at(value), node.type) +
               c_loops(graph_[in[1]].shape, {spell(at(value, {at(in[2], i)}),
                                                   node.adds ? " += " : " = ", at(in[1], i), ';')});
      case Op::kLinear:
        return linear(value);
      case Op::kConv:
      case Op::kMaxPool:
      case Op::kAveragePool:
        return slide(value);
      default:
        throw std::logic_error("The C writer has no statements for this operation.");
    }
  }

  std::string copy(Value x, const std::string& array, Type type) const {
    const Node& node = graph_[x];
    const CIndex i = counters(node.shape);
    std::string element = at(x, i);
    if (node.type == Type::kBool || type == Type::kBool) element = spell('(', element, " != 0)");
    if (node.type != type) element = spell('(', c_type(type), ')', element);
    return c_loops(node.shape, {spell(c_element(array, row_major_strides(node.shape), 0, i), " = ",
                                      element, ';')});
  }

 private:
  std::string at(Value x, const CIndex& index) const {
    const Node view = graph_.as_view(x);
    const Value owner = view.operands[0];
    if (names_.contains(owner))
      return c_element(names_.at(owner), view.strides, view.offset, index);
    const std::string literal = c_literal(graph_[owner], 0);
    return literal.starts_with('-') ? spell('(', literal, ')') : literal;
  }

  std::string concat(Value value) const {
    const Node& node = graph_[value];
    const Shape strides = row_major_strides(node.shape);
    std::string text;
    int64_t offset = 0;
    for (const Value part : node.operands) {
      const Shape& shape = graph_[part].shape;
      const CIndex i = counters(shape);
      Shape own = strides;
      if (shape[node.axis] == 1) own[node.axis] = 0;
      text += c_loops(
          shape, {spell(c_element(names_.at(value), own, offset, i), " = ", at(part, i), ';')});
      offset += shape[node.axis] * strides[node.axis];
    }
    return text;
  }

  std::string map(Value value) const {
    const Node& node = graph_[value];
    const CIndex i = counters(node.shape);
    std::map<char, std::string> elements;
    char letter = 'a';
    for (const Value operand : node.operands) elements.emplace(letter++, at(operand, i));
    // With a constant for $b, there is no NaN to look for.
    const bool is_float =
        node.type == Type::kFloat &&
        (node.operands.size() == 1 || graph_[node.operands[1]].op != Op::kConstant);
    const std::string expression = fill_in(c_expression(node.function, is_float), elements);
    return c_loops(node.shape, {spell(at(value, i), " = ", expression, ';')});
  }

  std::string reduce(Value value) const {
    using enum Reducer;
    const Node &node = graph_[value], &operand = graph_[node.operands[0]];
    const auto along = [&](const char* counter) {
      CIndex index = counters(node.shape);
      index.emplace_back(counter);
      return at(node.operands[0], index);
    };
    const std::string result = at(value, counters(node.shape));
    const std::string loop = spell("for (long j = 1; j < ", operand.shape.back(), "; ++j) ");
    if (node.reducer == kArgMax || node.reducer == kArgMin) {
      const char* beats = node.reducer == kArgMax ? " > " : " < ";
      return c_loops(node.shape,
                     {"long best = 0;",
                      spell(loop, "best = ", along("j"), beats, along("best"), " ? j : best;"),
                      result + " = best;"});
    }
    const Function joins = node.reducer == kSum   ? Function::kAdd
                           : node.reducer == kMax ? Function::kMax
                                                  : Function::kMin;
    const std::string joined =
        fill_in(c_expression(joins, node.type == Type::kFloat), {{'a', "all"}, {'b', along("j")}});
    return c_loops(node.shape, {spell(c_type(node.type), " all = ", along("0"), ';'),
                                spell(loop, "all = ", joined, ';'), result + " = all;"});
  }

  std::string linear(Value value) const {
    const Node& node = graph_[value];
    const std::vector<Value>& in = node.operands;
    const CIndex i = counters(node.shape);
    CIndex along = i;
    along.back() = "j";
    return c_loops(
        node.shape,
        {"float total = 0;",
         spell("for (long j = 0; j < ", graph_[in[0]].shape.back(),
               "; ++j) total += ", at(in[1], {i.back(), "j"}), " * ", at(in[0], along), ';'),
         spell(at(value, i), " = total", in.size() > 2 ? " + " + at(in[2], i) : "", ';')});
  }

  /// A convolution or a pool, of [..., channels, *sizes].
  std::string slide(Value value) const {
    const Node& node = graph_[value];
    const std::vector<Value>& in = node.operands;
    const CIndex i = counters(node.shape);
    const size_t channel = node.shape.size() - node.window.kernel.size() - 1;
    auto [loops, is_inside, source, tap] = c_window(node, graph_[in[0]].shape);
    const std::string guard = is_inside.empty() ? "" : spell("if (", is_inside, ") ");
    const std::string result = at(value, i);

    if (node.op == Op::kMaxPool) {
      const std::string highest =
          fill_in(c_expression(Function::kMax, true), {{'a', "all"}, {'b', at(in[0], source)}});
      return c_loops(node.shape, {"float all = -HUGE_VALF;",
                                  spell(loops, guard, "all = ", highest, ';'), result + " = all;"});
    }
    if (node.op == Op::kAveragePool) {
      const std::string each =
          node.window.counts_padding ? spell(count(node.window.kernel)) : "inside";
      return c_loops(node.shape,
                     {"float total = 0, inside = 0;",
                      spell(loops, guard, "total += ", at(in[0], source), ", ++inside;"),
                      spell(result, " = total / ", each, ';')});
    }
    const int64_t depth = graph_[in[1]].shape[1], groups = node.window.groups;
    source[channel] = groups == 1 ? "j"
                                  : spell('(', i[channel], " / ", node.shape[channel] / groups,
                                          " * ", depth, " + j)");
    tap.insert(tap.begin(), {i[channel], "j"});
    return c_loops(node.shape, {"float total = 0;",
                                spell("for (long j = 0; j < ", depth, "; ++j) ", loops, guard,
                                      "total += ", at(in[1], tap), " * ", at(in[0], source), ';'),
                                spell(result, " = total",
                                      in.size() > 2 ? " + " + at(in[2], {i[channel]}) : "", ';')});
  }

  const Graph& graph_;
  const CNames& names_;
};

}  // namespace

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
      return "int";
    case Type::kInt64:
      return "long long";
  }
  throw std::logic_error("The C writer does not know this type.");
}

std::string c_literal(const Node& constant, int64_t place) {
  if (constant.type == Type::kFloat) return c_float(constant.numbers<float>()[place]);
  if (constant.type == Type::kBool) return spell(+constant.numbers<uint8_t>()[place]);
  if (constant.type != Type::kInt64)
    throw std::logic_error("The C writer has no constants of this type.");
  const int64_t number = constant.numbers<int64_t>()[place];
  // C reads a minus sign apart from its digits, which must fit the type.
  return number == INT64_MIN ? spell(number + 1, " - 1") : spell(number);
}

std::string c_statements(const Graph& graph, const CNames& names, Value value) {
  return CStatements(graph, names).of(value);
}

std::string c_output(const Graph& graph, const CNames& names, Value value, const std::string& array,
                     Type type) {
  return CStatements(graph, names).copy(value, array, type);
}

}  // namespace wick::detail::ir
