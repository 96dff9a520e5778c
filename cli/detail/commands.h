#pragma once
// What each command of the program does, once its arguments are parsed.
#include <functional>
#include <iostream>
#include <string>
#include <vector>

namespace wick {
class Registry;
}

namespace wick::detail {

struct Arguments {
  const Registry& registry;
  std::string program;  // Empty if it is not run from a shell.
  std::ostream& output = std::cout;
  std::function<bool()> should_stop;  // Asked while it trains or plays.
  std::string config;
  std::vector<std::string> overrides;
  std::string folder;
  std::string episodes, device = "cpu";
  std::string out, prefix, agent;
  std::vector<std::string> players;
  std::string games = "100";
  bool best = false, explore = false, json = false;
  std::string seeds, jobs, devices;
  std::string random;
  bool keep_all = false;
  std::string name;
  bool markdown = false;
};

void train_command(const Arguments& arguments);
void resume_command(const Arguments& arguments);
void check_command(const Arguments& arguments);
void list_command(const Arguments& arguments);
void eval_command(const Arguments& arguments);
void export_command(const Arguments& arguments);
void rollout_command(const Arguments& arguments);
void match_command(const Arguments& arguments);
void sweep_command(const Arguments& arguments);

}  // namespace wick::detail
