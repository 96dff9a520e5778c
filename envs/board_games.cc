#include <wick/envs/board_games.h>

#include <map>

namespace wick {
namespace {

using detail::Board;

/// The board that an observation shows, with 1 for the stones of the player to move.
Board seen_board(const ScriptInput& in) {
  const std::span<const float> planes = in.observation();
  const bool is_small = std::ssize(planes) == 2 * detail::kTicTacToeBoard.size();
  Board board = is_small ? detail::kTicTacToeBoard : detail::kConnectFourBoard;
  TORCH_CHECK_VALUE(std::ssize(planes) == 2 * board.size(),
                    "This player needs the board of tic-tac-toe or Connect Four, found ",
                    planes.size(), " numbers.");
  for (int64_t cell = 0; cell < board.size(); ++cell)
    board.cells[cell] = static_cast<int8_t>(planes[2 * cell] - planes[2 * cell + 1]);
  return board;
}

/// 1, 0 or -1 for the player whose stones are 1, if both play their best after this move of its.
int minimax_value(Board board, int64_t move) {
  if (board.wins(move, 1)) return 1;
  board.cells[move] = 1;
  for (int8_t& cell : board.cells) cell = static_cast<int8_t>(-cell);
  thread_local std::map<decltype(board.cells), int> known;
  if (const auto found = known.find(board.cells); found != known.end()) return found->second;
  const std::vector<int64_t> replies = board.legal_moves();
  int value = replies.empty() ? 0 : 1;
  for (const int64_t reply : replies) value = std::min(value, -minimax_value(board, reply));
  return known[board.cells] = value;
}

/// Any of the legal moves that score highest.
int64_t best_move(const Board& board, Rng& rng, c10::function_ref<int(int64_t)> score) {
  std::map<int, std::vector<int64_t>> by_score;
  for (const int64_t move : board.legal_moves()) by_score[score(move)].push_back(move);
  TORCH_CHECK_VALUE(!by_score.empty(), "The board is full, so there is no move.");
  const std::vector<int64_t>& best = by_score.rbegin()->second;
  return best[rng.index(std::ssize(best))];
}

}  // namespace

MultiAgentSpec detail::BoardGame::spec() const {
  const CompositeSpec observation = {
      {"observation", Spec::bounded({board_.rows, board_.columns, 2}, 0, 1)},
      {"action_mask", Spec::unbounded({board_.moves()}, torch::kBool)}};
  return {.groups = {{"players", 2, observation, Spec::categorical(board_.moves())}},
          .teams = {0, 1}};
}

void detail::BoardGame::show(AgentOutput& mover) const {
  const std::span<float> planes = mover.observation();
  for (int64_t cell = 0; cell < board_.size(); ++cell) {
    planes[2 * cell] = board_.cells[cell] == own_stone() ? 1 : 0;
    planes[2 * cell + 1] = board_.cells[cell] == -own_stone() ? 1 : 0;
  }
  const std::span<bool> mask = mover.action_mask();
  for (int64_t move = 0; move < board_.moves(); ++move) mask[move] = board_.allows(move);
}

void detail::BoardGame::reset(const ResetInput& /*in*/, MultiAgentOutput& out) {
  board_.cells.fill(0);
  moves_ = 0;
  show(out[0]);
}

void detail::BoardGame::step(const MultiAgentInput& in, MultiAgentOutput& out) {
  const int64_t mover = moves_ % 2, move = in.action(mover).index();
  const bool wins = board_.wins(move, own_stone());
  board_.cells[board_.cell_of(move)] = own_stone();
  ++moves_;
  if (wins) {
    out[mover].reward = 1;
    out[1 - mover].reward = -1;
  }
  out.terminated = wins || moves_ == board_.size();
  if (!out.terminated) show(out[1 - mover]);
}

void detail::BoardGame::expose(State& state) {
  state.add("cells", board_.cells);
  state.add("moves", moves_);
}

void detail::BoardGame::render(Canvas& canvas) {
  const auto rows = static_cast<double>(board_.rows), columns = static_cast<double>(board_.columns);
  canvas.view({(columns - 1) / 2, (1 - rows) / 2}, 1.6 * rows);
  for (int64_t cell = 0; cell < board_.size(); ++cell) {
    const int64_t row = cell / board_.columns, column = cell % board_.columns;
    const int8_t stone = board_.cells[cell];
    canvas.circle({static_cast<double>(column), static_cast<double>(-row)}, stone == 0 ? 0.1 : 0.42,
                  stone == 0  ? Canvas::kGrey
                  : stone > 0 ? Canvas::kRed
                              : Canvas::kBlue);
  }
}

ScriptedAction perfect_tic_tac_toe(const ScriptInput& in) {
  const Board board = seen_board(in);
  TORCH_CHECK_VALUE(!board.stones_fall, "This player is for tic-tac-toe only.");
  return best_move(board, in.rng, [&](int64_t move) { return minimax_value(board, move); });
}

ScriptedAction win_or_block(const ScriptInput& in) {
  const Board board = seen_board(in);
  return best_move(board, in.rng, [&](int64_t move) {
    return board.wins(move, 1) ? 2 : board.wins(move, -1) ? 1 : 0;
  });
}

}  // namespace wick
