#include <wick/cli/main.h>

int main(int argc, char** argv) { return wick::main(argc, argv); }
