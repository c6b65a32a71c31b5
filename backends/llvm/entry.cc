// The two functions that a host calls: one plans a run, and one is the run.

#include "backends/llvm/evaluator.h"
#include "backends/llvm/kernel.h"
#include "runtime/call/abi.h"
#include "runtime/tensor/memory.h"

namespace cinter::backends {
namespace {

using lang::Place;
using runtime::Frame;

constexpr size_t kCallsPerBlock = 32;

class EntryEmitter {
 public:
  EntryEmitter(Builder& b, const lang::Module& module, const std::string& name, llvm::Type* result)
      : b_(b),
        module_(module),
        frame_(b.begin_function(name, result, {b.getPtrTy()}, true)->getArg(0)),
        evaluator_(b, frame_) {
    evaluator_.bind(lang::thread_limit(), field(offsetof(Frame, threads)));
    for (size_t n = 0; n < module.sizes.size(); ++n) {
      evaluator_.bind(module.sizes[n],
                      b_.CreateLoad(b_.getInt64Ty(), entry(offsetof(Frame, sizes), n)));
    }
  }

  void plan() {
    for (size_t n = 0; n < module_.guards.size(); ++n)
      b_.return_if(fails(module_.guards[n]), b_.integer(-1 - static_cast<int64_t>(n)));
    write_output_dims(true);
    Value* too_large = b_.getFalse();
    for (const auto& slot : module_.slots) {
      for (const Index& bytes : slot) too_large = b_.CreateOr(too_large, may_overflow(bytes));
    }
    b_.CreateRet(b_.CreateSelect(too_large, b_.integer(INT64_MAX), slot_offsets().back()));
  }

  void run(const std::vector<EmittedKernel>& kernels, bool profile) {
    slots_ = slot_offsets();
    if (profile) tick(-1);
    for (size_t n = 0; n < module_.calls.size(); ++n) {
      const lang::Call& call = module_.calls[n];
      b_.when(evaluator_.evaluate(lang::Expr(call.condition) >= 0), [&] {
        std::visit(Overloaded{[&](const lang::CallKernel& what) {
                                emit(call, what, kernels[what.kernel]);
                              },
                              [&](const auto& what) { emit(call, what); }},
                   call.what);
      });
      if (profile) tick(static_cast<int64_t>(n));
      // Ends the block, because LLVM's time grows faster than a block's length.
      if ((n + 1) % kCallsPerBlock == 0) leave_on_fault();
    }
    write_output_dims(false);
    b_.CreateRetVoid();
  }

 private:
  Value* field(size_t offset) { return b_.CreateLoad(b_.getInt64Ty(), b_.at_byte(frame_, offset)); }
  Value* pointer_field(size_t offset) {
    return b_.CreateLoad(b_.getPtrTy(), b_.at_byte(frame_, offset));
  }
  /// The address of word `n` of the array that a field points to.
  Value* entry(size_t offset, size_t n) { return b_.at_byte(pointer_field(offset), 8 * n); }

  Value* fails(const lang::Guard& guard) {
    Value* value = evaluator_.evaluate(guard.value);
    if (guard.test == lang::Guard::Test::nonnegative) return b_.CreateIsNeg(value);
    return guard.test == lang::Guard::Test::zero ? b_.CreateIsNotNull(value)
                                                 : b_.CreateIsNull(value);
  }

  /// Multiplies in float64, which cannot wrap.
  Value* may_overflow(const Index& bytes) {
    lang::Expr most = 0.0;
    for (const lang::Term& term : lang::terms_of(bytes)) {
      lang::Expr product = static_cast<double>(term.coefficient);
      for (const lang::Atom& atom : term.factors)
        product = product * lang::cast(lang::index_of(atom), DType::f64);
      most = most + abs(product);
    }
    return evaluator_.evaluate(most > 0x1p52);
  }

  /// Where each slot of the workspace starts, and then where the last one ends.
  IrValues slot_offsets() {
    IrValues offsets = {b_.integer(0)};
    for (const auto& slot : module_.slots) {
      Value* bytes = b_.integer(0);
      for (const Index& tenant : slot) bytes = b_.smax(bytes, evaluator_.evaluate(tenant));
      Value* end =
          b_.CreateAdd(offsets.back(), b_.CreateAdd(bytes, b_.integer(runtime::kAlignment - 1)));
      offsets.push_back(b_.CreateAnd(end, b_.integer(-runtime::kAlignment)));
    }
    return offsets;
  }

  void write_output_dims(bool as_bounds) {
    size_t n = 0;
    for (const Shape& shape : module_.output_shapes) {
      for (const Dim& dim : shape) {
        const Index bound = lang::upper_bound(dim);
        if (as_bounds || bound != dim) {
          b_.CreateStore(evaluator_.evaluate(as_bounds ? bound : dim),
                         entry(offsetof(Frame, output_dims), n));
        }
        ++n;
      }
    }
  }

  Value* pointer_to(const Place& place) {
    if (place.kind == Place::Kind::workspace)
      return b_.CreatePtrAdd(pointer_field(offsetof(Frame, workspace)), slots_[place.number]);
    const size_t table = place.kind == Place::Kind::input    ? offsetof(Frame, inputs)
                         : place.kind == Place::Kind::output ? offsetof(Frame, outputs)
                                                             : offsetof(Frame, constants);
    return b_.CreateLoad(b_.getPtrTy(), entry(table, place.number));
  }

  IrValues pointers_of(const lang::Call& call) {
    return transformed(call.buffers, [&](const Place& place) { return pointer_to(place); });
  }
  IrValues integers_of(const lang::Call& call) {
    return transformed(call.integers,
                       [&](const Index& index) { return evaluator_.evaluate(index); });
  }

  /// Calls take turns with the arrays, so that the stack does not grow with their number.
  Value* as_array(const IrValues& words, int argument = 0) {
    Value*& array = arrays_[{argument, words.size()}];
    if (array == nullptr) array = b_.stack_array(b_.getInt64Ty(), words.size());
    for (size_t n = 0; n < words.size(); ++n) b_.CreateStore(words[n], b_.at_byte(array, 8 * n));
    return array;
  }

  void leave_on_fault() {
    b_.return_if(b_.CreateIsNotNull(field(offsetof(Frame, fault))), nullptr);
  }

  void emit(const lang::Call& call, const lang::CallKernel& what, const EmittedKernel& kernel) {
    IrValues arguments = {frame_};
    append(arguments, pointers_of(call));
    append(arguments, integers_of(call));
    if (kernel.task == nullptr) {
      b_.CreateCall(kernel.direct, arguments);
    } else {
      Value* threads = evaluator_.evaluate(min(what.threads, lang::thread_limit()));
      b_.call_external("cinter_parallel", b_.getVoidTy(),
                       {kernel.task, as_array(arguments), threads});
    }
    if (kernel.can_fault) leave_on_fault();
  }

  void emit(const lang::Call& call, const lang::CallRoutine& what) {
    b_.call_external(what.symbol, b_.getVoidTy(),
                     {frame_, as_array(pointers_of(call)), as_array(integers_of(call), 1)});
    leave_on_fault();
  }

  void emit(const lang::Call& call, const lang::DefineSize& what) {
    evaluator_.bind(what.size, b_.CreateLoad(b_.getInt64Ty(), pointer_to(call.buffers[0])));
  }

  void tick(int64_t step) {
    b_.call_external("cinter_tick", b_.getVoidTy(), {frame_, b_.integer(step)});
  }

  Builder& b_;
  const lang::Module& module_;
  Value* frame_;
  Evaluator evaluator_;
  IrValues slots_;
  std::map<std::pair<int, size_t>, Value*> arrays_;
};

}  // namespace

void emit_module(Builder& b, const lang::Module& module, const std::string& prefix, bool profile) {
  const auto kernels =
      transformed(module.kernels, [&](const auto& each) { return emit_kernel(b, each); });
  EntryEmitter(b, module, prefix + "_plan", b.getInt64Ty()).plan();
  EntryEmitter(b, module, prefix + "_run", b.getVoidTy()).run(kernels, profile);
}

}  // namespace cinter::backends
