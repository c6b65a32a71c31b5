// Loops and threads. Every thread of a kernel runs all of it: a parallel loop gives each its share
// and ends at a barrier, and the first thread runs whatever lies outside parallel loops. So a scan
// forks once, however many steps it has.
#include "backends/llvm/kernel.h"

#include "backends/llvm/evaluator.h"
#include "runtime/abi.h"

namespace cinter::backends {
namespace {

using lang::LoopKind;
using llvm::Value;

/// The threads that reach a statement together.
struct Team {
  Value* first;
  /// This thread's place among them.
  Value* rank;
  /// Null for a thread that is alone.
  Value* size;
  int level = 0;
};

class KernelEmitter {
 public:
  KernelEmitter(Builder& b, Evaluator& evaluator, Value* barriers)
      : b_(b), evaluator_(evaluator), barriers_(barriers) {}

  /// `joins` says that the team meets right after the block anyway.
  void emit(const lang::Block& block, const Team& team, bool joins = false) {
    const auto is_shared = [](const lang::Statement& each) { return has_parallel_loop(each); };
    for (auto next = block.begin(); next != block.end();) {
      const auto first = next++;
      if (team.size == nullptr || is_shared(*first)) {
        emit(*first, team, joins && next == block.end());
        continue;
      }
      next = std::find_if(next, block.end(), is_shared);
      b_.when(b_.CreateIsNull(team.rank), [&] {
        for (const lang::Statement& each : std::span(first, next)) emit(each, alone(team), false);
      });
      if (!joins || next != block.end()) wait_for(team);
    }
  }

 private:
  void emit(const lang::Statement& statement, const Team& team, bool joins) {
    std::visit(Overloaded{[&](const lang::For& loop) { emit(loop, team, joins); },
                          [&](const lang::If& branch) {
                            b_.when(
                                evaluator_.evaluate(branch.condition),
                                [&] { emit(branch.then, team, joins); },
                                [&] { emit(branch.otherwise, team, joins); });
                          },
                          [&](const lang::Tile& tile) { evaluator_.run(tile); }},
               statement.what);
  }

  void emit(const lang::For& loop, const Team& team, bool joins) {
    Value* begin = evaluator_.evaluate(loop.begin);
    Value* end = evaluator_.evaluate(loop.end);
    if (loop.kind == LoopKind::unrolled) return unroll(loop, begin, end, team);
    const bool shares = loop.kind == LoopKind::parallel && team.size != nullptr;
    const Team inner = shares ? take_share(loop, team, begin, end) : team;
    if (loop.kind == LoopKind::parallel) evaluator_.bind(loop.worker, inner.first);
    b_.loop(begin, end, loop.step, [&](Value* counter) {
      evaluator_.bind(loop.variable, counter);
      emit(loop.body, inner);
    });
    if (shares && !joins) wait_for(team);
  }

  void unroll(const lang::For& loop, Value* begin, Value* end, const Team& team) {
    const int64_t most = lang::upper_bound(loop.variable).constant().value() + 1;
    for (int64_t offset = 0; offset < most; offset += loop.step) {
      b_.when(b_.CreateICmpSLT(b_.CreateAdd(begin, b_.integer(offset)), end), [&] {
        evaluator_.bind(loop.variable, begin, offset);
        emit(loop.body, team);
      });
    }
  }

  /// Narrows the bounds to this thread's share, and returns the team that it shares them with. The
  /// shares are the same in every call, so each core finds its weights in its own cache.
  Team take_share(const lang::For& loop, const Team& team, Value*& begin, Value*& end) {
    const bool divides = has_parallel_loop(loop.body) && team.level + 1 < runtime::kTeamLevels;
    Value* one = b_.integer(1);
    const auto share = [&] {
      const auto scaled = [&](Value* x, Value* times, Value* over) {
        return b_.CreateUDiv(b_.CreateMul(x, times), over);
      };
      const auto scaled_up = [&](Value* x, Value* times, Value* over) {
        return b_.CreateUDiv(b_.CreateAdd(b_.CreateMul(x, times), b_.CreateSub(over, one)), over);
      };
      Value* step = b_.integer(loop.step);
      Value* count = scaled_up(b_.smax(b_.CreateSub(end, begin), b_.integer(0)), one, step);
      Value* groups = divides ? b_.smin(team.size, b_.smax(count, one)) : team.size;
      Value* group = divides ? scaled(team.rank, groups, team.size) : team.rank;
      IrValues parts;
      for (Value* edge : {group, b_.CreateAdd(group, one)}) {
        parts.push_back(b_.CreateAdd(begin, b_.CreateMul(scaled_up(edge, count, groups), step)));
        parts.push_back(divides ? scaled_up(edge, team.size, groups) : edge);
      }
      return parts;
    };
    const IrValues parts = b_.choose(
        b_.CreateICmpEQ(team.size, one), [&] { return IrValues{begin, b_.integer(0), end, one}; },
        share);
    begin = parts[0];
    end = parts[2];
    if (!divides) return alone(team);
    return {b_.CreateAdd(team.first, parts[1]), b_.CreateSub(team.rank, parts[1]),
            b_.CreateSub(parts[3], parts[1]), team.level + 1};
  }

  Team alone(const Team& team) { return {b_.CreateAdd(team.first, team.rank), nullptr, nullptr}; }

  void wait_for(const Team& team) {
    b_.when(b_.CreateICmpSGT(team.size, b_.integer(1)), [&] {
      constexpr int64_t kBytes = sizeof(runtime::Barrier);
      Value* offset =
          b_.CreateAdd(b_.CreateMul(team.first, b_.integer(runtime::kTeamLevels * kBytes)),
                       b_.integer(team.level * kBytes));
      b_.call_external("cinter_barrier", b_.getVoidTy(),
                       {b_.CreatePtrAdd(barriers_, offset), team.size});
    });
  }

  Builder& b_;
  Evaluator& evaluator_;
  Value* barriers_;
};

bool calls_fault(const llvm::Function& function) {
  return !function.getArg(0)->use_empty();  // The frame serves nothing else.
}

llvm::Function* emit_task(Builder& b, llvm::Function* kernel) {
  llvm::Function* task =
      b.begin_function(kernel->getName().str() + "_task", b.getVoidTy(),
                       {b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty(), b.getPtrTy()}, false);
  IrValues arguments;
  for (size_t n = 0; n + 3 < kernel->arg_size(); ++n) {
    arguments.push_back(
        b.CreateLoad(kernel->getArg(n)->getType(), b.at_byte(task->getArg(0), 8 * n)));
  }
  for (unsigned n = 1; n <= 3; ++n) arguments.push_back(task->getArg(n));
  b.CreateCall(kernel, arguments);
  b.CreateRetVoid();
  return task;
}

}  // namespace

EmittedKernel emit_kernel(Builder& b, const lang::LoopKernel& kernel) {
  const auto& [buffers, sizes] = kernel.parameters;
  const bool threaded = has_parallel_loop(kernel.body);
  std::vector<llvm::Type*> types(1 + buffers.size(), b.getPtrTy());
  types.resize(types.size() + sizes.size() + (threaded ? 2 : 0), b.getInt64Ty());
  if (threaded) types.push_back(b.getPtrTy());
  llvm::Function* function = b.begin_function(kernel.name, b.getVoidTy(), types, false);

  llvm::Argument* argument = function->arg_begin();
  Evaluator evaluator(b, argument++);
  for (const lang::Buffer& buffer : buffers) {
    // With threads, the barriers are where others write, which noalias would let LLVM ignore.
    if (threaded && contains(kernel.written, buffer)) {
      evaluator.note_shared(buffer);
    } else {
      argument->addAttr(llvm::Attribute::NoAlias);
    }
    evaluator.bind(buffer, argument++);
  }
  for (const Index& size : sizes) evaluator.bind(size, argument++);
  const Team all = threaded ? Team{b.integer(0), argument, argument + 1} : Team{b.integer(0)};
  KernelEmitter(b, evaluator, threaded ? argument + 2 : nullptr).emit(kernel.body, all, true);
  b.CreateRetVoid();
  return {function, threaded ? emit_task(b, function) : nullptr, calls_fault(*function)};
}

}  // namespace cinter::backends
