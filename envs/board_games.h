#pragma once
#include <wick/envs/canvas.h>
#include <wick/envs/detail/board.h>
#include <wick/envs/multi_agent_env.h>
#include <wick/envs/script.h>

namespace wick {

namespace detail {

/// Two "players" take turns. The one to move sees [rows, columns, 2], with its own stones first and
/// then the other's, and a mask. A line pays its maker 1 and the other -1, and a full board 0.
class BoardGame : public MultiAgentEnv, public Stateful, public Renderable {
 public:
  MultiAgentSpec spec() const override;
  void reset(const ResetInput& in, MultiAgentOutput& out) override;
  void step(const MultiAgentInput& in, MultiAgentOutput& out) override;
  void expose(State& state) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 2; }

 protected:
  explicit BoardGame(const Board& board) : board_(board) {}

 private:
  int8_t own_stone() const { return moves_ % 2 == 0 ? 1 : -1; }
  void show(AgentOutput& mover) const;

  Board board_;
  int64_t moves_ = 0;
};

}  // namespace detail

/// TicTacToe-v0. An action is one of nine cells, row by row.
class TicTacToe final : public detail::BoardGame {
 public:
  TicTacToe() : BoardGame(detail::kTicTacToeBoard) {}
};

/// ConnectFour-v0, on six rows. An action is one of seven columns.
class ConnectFour final : public detail::BoardGame {
 public:
  ConnectFour() : BoardGame(detail::kConnectFourBoard) {}
};

/// A Script for tic-tac-toe that never loses. It picks at random among the best moves.
ScriptedAction perfect_tic_tac_toe(const ScriptInput& in);
/// A Script for either game. It wins if it can, else blocks a win, and else moves at random.
ScriptedAction win_or_block(const ScriptInput& in);

}  // namespace wick
