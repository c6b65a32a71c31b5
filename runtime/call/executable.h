// A compiled model as plain data and two function pointers, and calling it with tensors.
#pragma once

#include <exception>

#include "runtime/call/invocation.h"

namespace cinter::runtime {

struct Code {
  PlanFunction plan = nullptr;
  RunFunction run = nullptr;
  std::shared_ptr<void> owner;
};

/// A constant, or the open size with this number.
struct Extent {
  int64_t value;
  bool is_open;
};

/// The inputs whose rows a value has, by number. It has the offsets of those that bring some.
using Split = std::vector<size_t>;

/// One buffer of `Frame::inputs`.
struct Parameter {
  using Part = InputPart;

  /// Which of the tensors that a run is given.
  size_t input;
  Part part;
  DType dtype;
  /// For `Part::sizes`, one entry for each element.
  std::vector<Extent> shape;
  /// For `Part::offsets`. `input` is the first of them.
  Split split = {};
};

struct Result {
  std::string name;
  DType dtype;
  size_t rank;
  Split split = {};
};

struct Signature {
  std::vector<std::string> inputs;
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  /// The inputs of each of these meet in some value, so their offsets must agree.
  std::vector<Split> meetings;
  std::vector<std::string> sizes;
  /// What to say when a guard or a check fails, and what each step of a profile is.
  std::vector<std::string> guards, checks, steps;
  size_t blocks = 0;
  /// Whether it reads `Frame::seed`.
  bool is_random = false;
};

/// Its dtype and shape.
std::string describe(const Signature& signature, const Parameter& parameter);

/// Empty at first. See runtime/call/shared_state.h.
std::shared_ptr<SharedState> make_shared_state();

struct Executable {
  Signature signature;
  std::vector<Tensor> constants;
  Code code;
  std::shared_ptr<SharedState> shared = make_shared_state();
};

/// The routines that generated code may call, by symbol.
const std::map<std::string, Routine>& routines();

/// A check's message, with the value that failed it in place of "{}".
std::string fault_message(const std::string& check, int64_t value);

/// An `Invocation` whose sizes, buffers and offsets come from tensors.
class TensorCall {
 public:
  explicit TensorCall(std::shared_ptr<const Executable> executable, bool flushes_denormals = false);

  const Executable& executable() const { return *executable_; }

  /// Takes the inputs in the signature's order, and returns what is wrong if this code does not
  /// serve their shapes. Throws `InputError` for a wrong dtype.
  std::optional<std::string> bind(std::span<const Tensor* const> inputs, int threads);

  /// Runs on the inputs that were last bound. Throws `InputError` if their values fail a check, or
  /// different offsets meet.
  /// Once the outputs and the workspace are large enough, it allocates nothing.
  void run(std::span<Tensor* const> outputs, int64_t seed = 0);

  /// Nanoseconds per step over all runs, if the code was compiled for profiling.
  const std::vector<int64_t>& profile() const { return profile_; }
  /// What the last run needed of the workspace, and all that is held.
  int64_t planned_bytes() const { return invocation_.needed_bytes(); }
  int64_t workspace_bytes() const { return invocation_.workspace_bytes(); }

 private:
  using Dims = std::span<const int64_t>;

  std::optional<std::string> bind_parameter(size_t number, const Tensor& tensor);
  std::string describe_sizes() const;
  std::span<const int64_t> offsets_of(const Split& split) const;
  void require_agreement(const Split& split) const;
  /// With the number of each, and the dims that the frame has for it.
  template <class Visit>
  void for_each_output(Visit visit) const;
  void shape_output(size_t number, Dims dims);
  void require_apart(size_t output) const;
  static bool reserve_output(Frame* frame, int64_t output, int64_t bytes);

  std::shared_ptr<const Executable> executable_;
  std::vector<const Tensor*> inputs_;
  std::vector<Tensor*> outputs_;
  /// For outputs of a fixed shape that is not the planned one.
  std::vector<Tensor> stand_ins_;
  std::vector<const void*> input_data_, constant_data_;
  std::vector<void*> output_data_;
  std::vector<int64_t> sizes_, output_dims_, profile_, whole_offsets_;
  bool has_ragged_input_ = false;
  /// Why an output could not get its size in the middle of a run.
  std::exception_ptr refusal_;
  std::vector<Block> blocks_;
  Invocation invocation_;
};

}  // namespace cinter::runtime
