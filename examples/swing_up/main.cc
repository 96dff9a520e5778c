#include "swing_up.h"

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_env<SwingUp, SwingUpOptions>("SwingUp",
                                            "swing a pole up on a cart, by noisy sensors");
  return wick::main(argc, argv, registry);
}
