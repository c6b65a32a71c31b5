#include "frontend/cli/commands.h"

int main(int argc, char** argv) { return cinter::cli::main(argc, argv); }
