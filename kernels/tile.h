#pragma once
// The kernels of a plan, other than matrix products. Each works on two dimensions of its arrays.
#include <array>
#include <cstddef>

namespace wick::kernels {

/// [rows, cols] of a result, which comes first, and of up to three operands that it does not
/// overlap. Strides count elements, and one of 0 repeats an element.
struct Tile {
  std::array<std::byte*, 4> data{};
  std::size_t rows = 1, cols = 1;
  std::array<std::size_t, 4> row_stride{}, col_stride{};
  std::size_t extent = 0;   // What the indices of a gather or a scatter must stay below.
  bool accumulate = false;  // Whether a reduction goes on from the result's value.

  template <class T>
  T* row(std::size_t array, std::size_t r) const {
    return reinterpret_cast<T*>(data[array]) + r * row_stride[array];
  }
};
using TileKernel = void (*)(const Tile&);

/// Functions of one element from each operand. They treat NaN and infinity as LibTorch does, and a
/// comparison gives 0 or 1.
enum class Function {
  // Of x.
  kNeg,
  kAbs,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSqrt,
  kTanh,
  kSigmoid,
  kSilu,
  kRelu,
  kElu,
  kGelu,
  kMish,
  kErf,
  kSin,
  kCos,
  kFloor,
  kRound,
  // Of a and b.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,
  kMin,
  kMax,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  // A gradient times an activation's slope: of (gradient, output),
  kReluSlope,
  kTanhSlope,
  kEluSlope,
  // of (gradient, x),
  kGeluSlope,
  kMishSlope,
  // or of (gradient, x, output).
  kSiluSlope,
  // Of (condition, a, b).
  kWhere,
};

/// For floats whose columns have a stride of 1, or of 0 in an operand. It is for the instruction
/// set that is in use now.
TileKernel map_kernel(Function function);
/// For int64s with any strides. Null for a function that is not one of whole numbers.
TileKernel integer_map_kernel(Function function);

enum class Reducer { kSum, kMax, kMin, kArgMax, kArgMin };

/// Reduces each row of the operand to one element. An index is an int64, and of the first winner.
TileKernel reduce_kernel(Reducer reducer);
TileKernel integer_reduce_kernel(Reducer reducer);

enum class Element { kFloat, kDouble, kBool, kUint8, kInt8, kInt16, kInt32, kInt64 };

/// Copies, converting as a C++ cast does. `to` must be `from`, or a float, a bool or an int64.
TileKernel copy_kernel(Element from, Element to);

/// result[r, c] = x[r, index[r, c]], for the operands x and index, and floats or int64s. Like a
/// scatter, it throws std::out_of_range for an index outside the extent.
TileKernel gather_kernel(Element element);
/// result[r, index[r, c]] = x[r, c], or +=, for floats.
TileKernel scatter_kernel(bool add);

}  // namespace wick::kernels
