#pragma once
#include <array>
#include <cstdint>
#include <vector>

namespace wick::detail {

/// A grid on which two players try to get so many stones in a line. Cells count row by row from the
/// top, and hold 0, or 1 or -1 for a player's stone.
struct Board {
  int64_t rows, columns, line;
  bool stones_fall;  // A move is then a column, and else a cell.
  std::array<int8_t, 42> cells = {};

  int64_t size() const { return rows * columns; }
  int64_t moves() const { return stones_fall ? columns : size(); }
  bool allows(int64_t move) const { return cells[move] == 0; }
  std::vector<int64_t> legal_moves() const;
  int64_t cell_of(int64_t move) const;
  /// Whether that stone, played there, would complete a line.
  bool wins(int64_t move, int8_t stone) const;
};

constexpr Board kTicTacToeBoard{3, 3, 3, false}, kConnectFourBoard{6, 7, 4, true};

}  // namespace wick::detail
