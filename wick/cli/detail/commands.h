#pragma once
#include <string>
#include <vector>

// What each command of the program does, once its arguments are parsed.
namespace wick::detail {

struct Arguments {
  std::string config;
  std::vector<std::string> overrides;
  std::string folder;
  std::string episodes, device = "cpu";
};

void train_command(const Arguments& arguments);
void check_command(const Arguments& arguments);
void resume_command(const Arguments& arguments);
void eval_command(const Arguments& arguments);
void list_command();

}  // namespace wick::detail
