// The commands of the `cinter` program, apart from the parsing of its arguments.
#pragma once

#include <set>

#include "cinter/stream.h"

namespace cinter::frontend {
struct Lowered;
}

namespace cinter::exporting {
struct StreamSetup;
}

namespace cinter::cli {

struct Arguments {
  std::string model;
  /// All of standard input, if the model is there.
  std::optional<std::string> piped_model;
  std::string params;
  /// Each is NAME=VALUE.
  std::vector<std::string> inputs, offsets, shapes, outputs;
  /// Inputs that are already in memory.
  Tensors given;
  Options options;

  std::string output_dir;
  std::string name;
  std::optional<double> tolerance;
  double seconds = 1;
  std::string stage = "summary";
  bool json = false;
  bool dot = false;
  bool streams = false;
  Stream::Ties ties;
  double max_error = 0, tuning_seconds = 0;
  std::string samples, output;
};

/// Wrong usage, which ends with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Cuts at the first "=".
std::pair<std::string, std::string> split_assignment(const std::string& text);

/// With these outputs, or else its own.
Program read_model(const Arguments& arguments, std::vector<std::string> outputs = {});

/// Reads the inputs that were given. With `make_up`, it invents the others.
Tensors gather_inputs(const Program& program, const Arguments& arguments, bool make_up);

/// One for each .npz file of `--samples`, with the inputs that were given added to each. Without
/// that folder those are the only sample, if there are any.
std::vector<Tensors> gather_samples(const Program& program, const Arguments& arguments);

/// Lowers for the declared inputs, unless some were given or the graph depends on them.
/// For a library, `fixed` names the inputs that it has no argument for if they decide a size.
frontend::Lowered lower(const Program& program, const Arguments& arguments,
                        const std::optional<std::set<std::string>>& fixed = std::nullopt);

exporting::StreamSetup set_up_streams(const Program& program, const Arguments& arguments);
frontend::Lowered lower_streams(const Program& program, const Arguments& arguments,
                                const exporting::StreamSetup& setup);

/// What these two commands do once the model is read, which Python offers too.
std::string explanation(const Program& program, const Arguments& arguments);
void write_library(const Program& program, Arguments arguments);

void run(const Arguments& arguments);
void bench(const Arguments& arguments);
void explain(const Arguments& arguments);
void check(const Arguments& arguments);
void tune(const Arguments& arguments);
void export_library(const Arguments& arguments);

/// Parses the arguments, runs the command, and returns the exit status.
int main(int argc, const char* const* argv);

}  // namespace cinter::cli
