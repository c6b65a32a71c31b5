#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cinter/index.h"
#include "cinter/options.h"
#include "cinter/tensor.h"

namespace cinter {

namespace frontend {
struct Source;
class Variants;
class Runner;
}  // namespace frontend

/// The name and type of an input or an output. Its open sizes are symbols.
struct TensorInfo {
  std::string name;
  DType dtype;
  Shape shape;
};

/// What an ONNX file says about itself. It is empty for any other program.
struct Metadata {
  std::string producer, domain, description, graph_name, graph_description;
  std::optional<int64_t> version;
  /// Its `metadata_props`, where models keep such things as their alphabet or sample rate.
  std::map<std::string, std::string> custom;
  /// Those of its outputs whose dtype it declares. A shape is empty if it declares none.
  std::vector<TensorInfo> outputs;
};

/// A graph that is ready to compile, from `NetBuilder::build` or `read_program`. It never changes.
class Program {
 public:
  explicit Program(std::shared_ptr<const frontend::Source> source) : source_(std::move(source)) {}

  /// As declared. A model file's declared sizes are hints, and a run may bring others.
  const std::vector<TensorInfo>& inputs() const;
  /// The further inputs that a run may give, with the values that they have if it does not.
  const Tensors& defaults() const;
  const std::vector<std::string>& output_names() const;
  /// As they follow from the declared inputs. Nothing if they depend on what a run brings.
  std::optional<std::vector<TensorInfo>> infer_outputs() const;
  const Metadata& metadata() const;

  const frontend::Source& source() const { return *source_; }

 private:
  std::shared_ptr<const frontend::Source> source_;
};

struct ReadOptions {
  /// Paddle's combined parameter file, when it is not the obvious one beside the program.
  std::filesystem::path params;
  /// The tensors to compute, which may be inner ones. By default, the model's outputs.
  std::vector<std::string> outputs;
};

/// Reads an `.onnx` file, or a Paddle folder, `__model__`, `.pdmodel` or `.json`. Throws
/// `FileError` for a damaged file, and `UnsupportedError` with a list of all that cinter lacks for
/// it.
Program read_program(const std::filesystem::path& path, const ReadOptions& options = {});

/// The same from the contents of a model's file, which need not outlive the call. An ONNX model
/// must hold its weights. A Paddle program takes a combined parameter file: its contents as
/// `params`, or else its path in the options.
Program read_program_bytes(std::span<const std::byte> model, const ReadOptions& options = {},
                           std::span<const std::byte> params = {});

/// What one step of a run took, over all runs of a context.
struct StepTime {
  std::string kernel;
  double seconds;
};

/// A compiled program. Copies share the code and the weights, and any threads may use them at once.
///
/// New batch sizes and lengths reuse the code, and so do sizes that data decides. Where an input is
/// an axis or a switch, a size cannot stay open or a default is replaced, the first run that needs
/// it compiles another variant.
class Model {
 public:
  explicit Model(std::shared_ptr<frontend::Variants> variants) : variants_(std::move(variants)) {}

  const std::vector<TensorInfo>& inputs() const;
  const Tensors& defaults() const;
  const std::vector<std::string>& output_names() const;

  /// Returns new tensors. Throws `InputError` if the inputs do not fit.
  Tensors run(const Tensors& inputs) const;
  /// Writes into `outputs`, as `Context::run` does.
  void run(const Tensors& inputs, Tensors& outputs) const;

  /// Like `Context::cancel`, for all runs that are under way, those of contexts and streams too.
  void cancel() const;

  /// The operators that are left after the pattern passes, in order, in the newest variant.
  std::vector<std::string> ops() const;
  /// How many times code has been generated for this model.
  int compilations() const;
  /// How many variants came from the cache on disk instead.
  int cache_hits() const;

 private:
  friend class Context;
  friend class Streams;
  std::shared_ptr<frontend::Variants> variants_;
};

/// The workspace for running a model, which serves one thread at a time.
class Context {
 public:
  explicit Context(const Model& model);
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// Writes into the tensors that `outputs` already holds, which may be views of the caller's
  /// memory, and adds the missing ones. A run at sizes no larger than an earlier one allocates
  /// nothing.
  void run(const Tensors& inputs, Tensors& outputs);

  /// From any thread or a signal handler: makes the run that is under way throw `CancelledError`
  /// when a loop of the model next repeats. Later runs are not affected.
  void cancel();

  /// The most threads that a run uses. It starts as in the model's options.
  int threads() const;
  void set_threads(int threads);

  /// Empty unless the model was compiled with `Options::profile`.
  std::vector<StepTime> profile() const;
  int64_t workspace_bytes() const;

 private:
  std::unique_ptr<frontend::Runner> runner_;
};

Model compile(const Program& program, const Options& options = {});

/// What `cinter explain` prints. The stages are "summary", "graph", "fused", "primitives", "plan",
/// "loops", "llvm" and "asm".
std::string explain(const Program& program, const Options& options = {},
                    const std::string& stage = "summary");

/// Reads and compiles a model file.
inline Model load(const std::filesystem::path& path, const Options& options = {}) {
  return compile(read_program(path), options);
}

inline Model load_bytes(std::span<const std::byte> model, const Options& options = {}) {
  return compile(read_program_bytes(model), options);
}

}  // namespace cinter
