// A whole program for a back end: kernels, the order of their calls, and where each buffer lives.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cinter/tensor.h"
#include "lang/index/guard.h"
#include "lang/loops/loop_ir.h"

namespace cinter::lang {

/// What an open size is taken to be, where a choice must be made at compile time.
constexpr double kTypicalSize = 64;

struct Place {
  enum class Kind { input, output, constant, workspace };
  Kind kind;
  /// Which input, output, constant or slot of the workspace.
  size_t number;
};

struct CallKernel {
  size_t kernel;
  /// The most threads that the work is worth.
  Index threads;
};

/// Calls a `runtime::Routine`.
struct CallRoutine {
  std::string symbol;
};

/// Gives an open size the value of the one int64 in the call's buffer.
struct DefineSize {
  Index size;
};

struct Call {
  std::variant<CallKernel, CallRoutine, DefineSize> what;
  std::vector<Place> buffers;
  std::vector<Index> integers;
  /// The call is skipped where this is negative.
  Index condition;
  /// What it computes, and why it is done this way, for people.
  std::string label;
  std::string reason = {};
};

struct Module {
  /// The open sizes, in the order of `Frame::sizes`.
  std::vector<Index> sizes;
  std::vector<Guard> guards;
  std::vector<Shape> output_shapes;
  std::vector<Tensor> constants;
  /// For each slot of the workspace, the byte counts of the buffers that take turns in it.
  std::vector<std::vector<Index>> slots;
  std::vector<LoopKernel> kernels;
  std::vector<Call> calls;
};

/// Collects calls. Equal kernels are generated once, and the workspace is planned by liveness.
class ModuleBuilder {
 public:
  explicit ModuleBuilder(int vector_bytes) : vector_bytes_(vector_bytes) {}

  /// A buffer that is given no place lives in the workspace, from its first use to its last.
  void place(const Buffer& buffer, Place where);
  void place(const Buffer& buffer, Tensor constant);
  /// Lets `buffer` take over the memory of `owner`, and so its contents.
  void share(const Buffer& buffer, const Buffer& owner);
  /// Whether it is an input, an output or a constant.
  bool is_placed(const Buffer& buffer) const;
  const Tensor* constant_in(const Buffer& buffer) const;

  /// Returns the call, which runs unconditionally unless the caller says otherwise.
  Call& add_kernel(std::string label, Nest nest, const Index& threads);
  Call& add_call(Call call, std::vector<Buffer> buffers);

  /// Leaves the sizes, the guards and the output shapes to the caller.
  Module finish() &&;

 private:
  using Key = std::shared_ptr<const BufferNode>;
  Key owner_of(const Buffer& buffer) const;
  size_t take_slot(std::vector<size_t>& free, const Index& bytes);

  int vector_bytes_;
  Module module_;
  std::map<Key, Place> places_;
  std::map<Key, Tensor> constants_;
  std::map<Key, Key> owners_;
  std::map<std::string, size_t> kernel_numbers_;
  std::vector<std::vector<Buffer>> arguments_;
};

}  // namespace cinter::lang
