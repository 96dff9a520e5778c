#include <wick/envs/detail/board.h>

#include <utility>

namespace wick::detail {

std::vector<int64_t> Board::legal_moves() const {
  std::vector<int64_t> legal;
  for (int64_t move = 0; move < moves(); ++move) {
    if (allows(move)) legal.push_back(move);
  }
  return legal;
}

int64_t Board::cell_of(int64_t move) const {
  while (stones_fall && move + columns < size() && cells[move + columns] == 0) move += columns;
  return move;
}

bool Board::wins(int64_t move, int8_t stone) const {
  const int64_t cell = cell_of(move);
  const auto stones_towards = [&](int64_t down, int64_t right) {
    int64_t count = 0, row = cell / columns + down, column = cell % columns + right;
    for (; row >= 0 && row < rows && column >= 0 && column < columns;
         row += down, column += right) {
      if (cells[row * columns + column] != stone) break;
      ++count;
    }
    return count;
  };
  for (const auto& [down, right] : {std::pair(0, 1), {1, 0}, {1, 1}, {1, -1}}) {
    if (1 + stones_towards(down, right) + stones_towards(-down, -right) >= line) return true;
  }
  return false;
}

}  // namespace wick::detail
