// LLVM's IR builder, with structured control flow and cinter's types.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <span>

#include "cinter/dtype.h"
#include "runtime/machine/target.h"

namespace cinter::backends {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;
using IrValues = std::vector<Value*>;

class Builder : public llvm::IRBuilder<> {
 public:
  /// `checks` has the message of every check that will be emitted, sorted.
  Builder(llvm::Module& module, const runtime::Target& target, std::span<const std::string> checks)
      : IRBuilder(module.getContext()), module_(module), target_(target), checks_(checks) {}

  llvm::Module& module() { return module_; }
  const runtime::Target& target() const { return target_; }

  /// In registers a boolean is an i1, and the half floats and the tiny types are their bits.
  llvm::Type* register_type(DType dtype);
  llvm::Type* memory_type(DType dtype);
  /// `element` in as many lanes as `like` has.
  static llvm::Type* shaped_like(Value* like, llvm::Type* element);
  /// 1 for a scalar.
  static int lanes_in(Value* value);

  Value* integer(int64_t value) { return getInt64(value); }
  Value* constant(const Scalar& value);
  /// The integers 0, `step`, 2 * `step`, and so on.
  Value* ramp(int lanes, llvm::Type* element, int64_t step = 1);
  /// Spreads a scalar over `lanes`. Anything else is returned as it is.
  Value* spread(Value* value, int lanes);
  /// Spreads the scalars among `values` if any is a vector.
  void align_lanes(std::span<Value*> values);

  Value* smin(Value* a, Value* b);
  Value* smax(Value* a, Value* b);
  Value* multiply_add(Value* a, Value* b, Value* c);

  /// Adds a function and moves to its start.
  llvm::Function* begin_function(const std::string& name, llvm::Type* result,
                                 llvm::ArrayRef<llvm::Type*> parameters, bool exported);
  /// Calls a function that the linker will find.
  llvm::CallInst* call_external(const std::string& name, llvm::Type* result,
                                const IrValues& arguments);
  /// Memory in the current function's frame.
  Value* stack_array(llvm::Type* element, size_t count);
  Value* at_byte(Value* pointer, size_t offset);

  /// Runs `body` for `begin`, `begin + step`, ... below `end`. It maps `carried` to their next
  /// values, and the last are returned.
  IrValues loop(Value* begin, Value* end, int64_t step, const IrValues& carried,
                const std::function<IrValues(Value*, IrValues)>& body);
  void loop(Value* begin, Value* end, int64_t step, const std::function<void(Value*)>& body);

  /// Runs `body` once, and again for as long as it returns true. It updates `carried`, whose last
  /// values are returned.
  IrValues repeat(const IrValues& carried, const std::function<Value*(IrValues&)>& body);

  /// Returns what the side that ran returned.
  IrValues choose(Value* condition, const std::function<IrValues()>& then,
                  const std::function<IrValues()>& otherwise);
  void when(Value* condition, const std::function<void()>& then,
            const std::function<void()>& otherwise = nullptr);
  /// Returns `result`, or nothing if that is null, when the rare `condition` holds.
  void return_if(Value* condition, Value* result);

  /// Calls `emit` for each of `count` computations, then deals their instructions in turn. A core
  /// looks only some dozens of instructions ahead, so long chains overlap only if they are mixed.
  void interleave(size_t count, const std::function<void(size_t)>& emit);

  /// The number by which `cinter_fault` reports a check with this message.
  int64_t number_check(const std::string& message) const;

 private:
  llvm::BasicBlock* new_block(const char* name);

  llvm::Module& module_;
  runtime::Target target_;
  std::span<const std::string> checks_;
};

}  // namespace cinter::backends
