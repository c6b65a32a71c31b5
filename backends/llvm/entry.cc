// The two functions that a host calls: one plans a run, and one is the run.

#include "backends/llvm/evaluator.h"
#include "backends/llvm/kernel.h"
#include "runtime/call/abi.h"
#include "runtime/tensor/memory.h"

namespace cinter::backends {
namespace {

using lang::Control;
using lang::Place;
using runtime::Block;
using runtime::Frame;

constexpr size_t kCallsPerBlock = 32;

/// Which cannot wrap.
lang::Expr in_float64(const lang::Term& term) {
  lang::Expr product = static_cast<double>(term.coefficient);
  for (const lang::Atom& atom : term.factors)
    product = product * lang::cast(lang::index_of(atom), DType::f64);
  return product;
}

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

  void run(bool profile) {
    slots_ = slot_offsets();
    profile_ = profile;
    b_.CreateStore(field(offsetof(Frame, seed)), cell_of(lang::run_seed()));
    if (profile) tick(-1);
    emit_body();
    write_output_dims(false);
    b_.CreateRetVoid();
  }

 private:
  /// Emits calls up to the end of their body, and returns the call that ends it.
  const lang::Call* emit_body() {
    while (next_ < module_.calls.size()) {
      const size_t n = next_++;
      const lang::Call& call = module_.calls[n];
      const auto* control = std::get_if<lang::Control>(&call.what);
      if (control != nullptr && (*control == Control::otherwise || *control == Control::end))
        return &call;
      for (const lang::Reserve& each : call.reserves) reserve(each);
      b_.when(b_.CreateIsNotNeg(evaluate(call.condition)),
              [&] { std::visit([&](const auto& what) { emit(call, what); }, call.what); });
      if (profile_) tick(static_cast<int64_t>(n));
      // Ends the block, because LLVM's time grows faster than a block's length.
      if (next_ % kCallsPerBlock == 0) leave_on_fault();
    }
    return nullptr;
  }

  /// Where a computed size is kept, since branches and loops give it several values.
  Value* cell_of(const Index& size) {
    Value*& cell = cells_[lang::id_of(size)];
    if (cell == nullptr) cell = b_.stack_array(b_.getInt64Ty(), 1);
    return cell;
  }

  /// `sizes` are all that `expr` mentions.
  Value* evaluate(const lang::Expr& expr, const std::vector<Index>& sizes) {
    lang::for_each_atom(sizes, [&](const lang::Atom& atom) {
      if (atom->kind == lang::AtomNode::Kind::symbol && cells_.contains(atom->id))
        evaluator_.bind(lang::index_of(atom), b_.CreateLoad(b_.getInt64Ty(), cells_[atom->id]));
    });
    return evaluator_.evaluate(expr);
  }
  Value* evaluate(const Index& index) { return evaluate(index, {index}); }
  Value* is_positive(const Index& index) {
    return b_.CreateICmpSGT(evaluate(index), b_.integer(0));
  }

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

  Value* may_overflow(const Index& bytes) {
    lang::Expr most = 0.0;
    for (const lang::Term& term : lang::terms_of(bytes)) most = most + abs(in_float64(term));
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
        const Index bound = lang::is_computed(lang::room_for(dim)) ? 0 : lang::room_for(dim);
        if (as_bounds || bound != dim) {
          b_.CreateStore(evaluate(as_bounds ? bound : dim), entry(offsetof(Frame, output_dims), n));
        }
        ++n;
      }
    }
  }

  Value* block_at(const Place& place) {
    return b_.at_byte(pointer_field(offsetof(Frame, blocks)), place.number * sizeof(Block));
  }

  void reserve(const lang::Reserve& room) {
    Value* bytes = evaluate(room.bytes);
    if (room.place.kind == Place::Kind::output) {
      b_.call_external("cinter_reserve_output", b_.getVoidTy(),
                       {frame_, b_.integer(static_cast<int64_t>(room.place.number)), bytes});
      return leave_on_fault();
    }
    Value* block = block_at(room.place);
    Value* capacity = b_.CreateLoad(b_.getInt64Ty(), b_.at_byte(block, offsetof(Block, capacity)));
    b_.when(b_.CreateICmpSGT(bytes, capacity), [&] {
      b_.call_external("cinter_grow", b_.getVoidTy(),
                       {frame_, block, bytes, b_.integer(room.keeps ? 1 : 0)});
      leave_on_fault();
    });
  }

  Value* pointer_to(const Place& place) {
    if (place.kind == Place::Kind::block) return b_.CreateLoad(b_.getPtrTy(), block_at(place));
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
    return transformed(call.integers, [&](const Index& index) { return evaluate(index); });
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

  void emit(const lang::Call& call, const lang::CallKernel& what) {
    const lang::LoopKernel& kernel = module_.kernels[what.kernel];
    llvm::FunctionCallee function =
        b_.module().getOrInsertFunction(kernel.name, kernel_type(b_, kernel));
    IrValues arguments = {frame_};
    for (size_t n = 0; n < call.buffers.size(); ++n) {
      Value* start = pointer_to(call.buffers[n]);
      arguments.push_back(what.offsets[n] == 0 ? start : b_.at_byte(start, what.offsets[n]));
    }
    append(arguments, integers_of(call));
    if (has_parallel_loop(kernel.body)) {
      Value* threads = evaluate(min(what.threads, lang::thread_limit()));
      Value* task = task_for(arguments.size());
      arguments.push_back(function.getCallee());
      b_.call_external("cinter_parallel", b_.getVoidTy(), {task, as_array(arguments), threads});
    } else {
      b_.CreateCall(function, arguments);
    }
    if (!kernel.checks.empty()) leave_on_fault();
  }

  /// A `runtime::Task` that finds so many arguments in an array of words, and then their kernel.
  /// Pointers and integers are passed alike, so one serves all kernels of that count.
  llvm::Function* task_for(size_t count) {
    const std::string name = fmt::format("task{}", count);
    if (llvm::Function* known = b_.module().getFunction(name)) return known;
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    llvm::Function* task =
        b_.begin_function(name, b_.getVoidTy(),
                          {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty(), b_.getPtrTy()}, false);
    IrValues words;
    for (size_t n = 0; n <= count; ++n)
      words.push_back(b_.CreateLoad(b_.getPtrTy(), b_.at_byte(task->getArg(0), 8 * n)));
    Value* kernel = words.back();
    words.pop_back();
    for (unsigned n = 1; n <= 3; ++n) words.push_back(task->getArg(n));
    const auto types = transformed(words, [](Value* word) { return word->getType(); });
    b_.CreateCall(llvm::FunctionType::get(b_.getVoidTy(), types, false), kernel, words);
    b_.CreateRetVoid();
    return task;
  }

  void emit(const lang::Call& call, const lang::CallRoutine& what) {
    b_.call_external(what.symbol, b_.getVoidTy(),
                     {frame_, as_array(pointers_of(call)), as_array(integers_of(call), 1)});
    leave_on_fault();
  }

  void emit(const lang::Call& call, const lang::DefineSize& what) {
    b_.CreateStore(b_.CreateLoad(b_.getInt64Ty(), pointer_to(call.buffers[0])), cell_of(what.size));
  }

  void emit(const lang::Call& call, const lang::SetSizes& what) {
    const IrValues values = integers_of(call);
    for (size_t n = 0; n < values.size(); ++n) b_.CreateStore(values[n], cell_of(what.sizes[n]));
  }

  void emit(const lang::Call& call, const lang::RequireFit& what) {
    lang::Expr bytes = 1.0;
    for (const Index& factor : call.integers) {
      lang::Expr size = static_cast<double>(lang::offset_of(factor));
      for (const lang::Term& term : lang::terms_of(factor)) size = size + in_float64(term);
      bytes = bytes * lang::maximum(size, 1.0);
    }
    b_.when(evaluate(bytes > static_cast<double>(runtime::kMaxBytes), call.integers), [&] {
      b_.call_external("cinter_fault", b_.getVoidTy(),
                       {frame_, b_.integer(b_.number_check(what.complaint)), b_.integer(0)});
      leave_on_fault();
    });
  }

  void emit(const lang::Call& call, const lang::SwapBlocks& /*what*/) {
    llvm::Type* type = b_.getIntNTy(8 * sizeof(Block));
    const llvm::Align align(alignof(Block));
    Value* first = block_at(call.buffers[0]);
    Value* second = block_at(call.buffers[1]);
    Value* held = b_.CreateAlignedLoad(type, first, align);
    b_.CreateAlignedStore(b_.CreateAlignedLoad(type, second, align), first, align);
    b_.CreateAlignedStore(held, second, align);
  }

  void emit(const lang::Call& call, Control control) {
    // Both sides are emitted even if the condition is a constant, so that no call is left over.
    Value* enters = b_.CreateFreeze(is_positive(call.integers[0]));
    if (control == Control::branch)
      return b_.when(enters, [&] { emit_body(); }, [&] { emit_body(); });
    b_.when(enters, [&] {
      b_.repeat({}, [&](IrValues&) {
        b_.call_external("cinter_poll", b_.getVoidTy(), {frame_});
        leave_on_fault();
        return is_positive(emit_body()->integers[0]);
      });
    });
  }

  void tick(int64_t step) {
    b_.call_external("cinter_tick", b_.getVoidTy(), {frame_, b_.integer(step)});
  }

  Builder& b_;
  const lang::Module& module_;
  Value* frame_;
  Evaluator evaluator_;
  IrValues slots_;
  bool profile_ = false;
  /// The call to emit next.
  size_t next_ = 0;
  std::map<lang::SymbolId, Value*> cells_;
  std::map<std::pair<int, size_t>, Value*> arrays_;
};

}  // namespace

void emit_entries(Builder& b, const lang::Module& module, const std::string& prefix, bool profile) {
  EntryEmitter(b, module, prefix + "_plan", b.getInt64Ty()).plan();
  EntryEmitter(b, module, prefix + "_run", b.getVoidTy()).run(profile);
}

}  // namespace cinter::backends
