// Loops and threads. Every thread of a kernel runs all of it: a parallel loop gives each its share
// and ends at a barrier, and the first thread runs whatever lies outside parallel loops. So a scan
// forks once, however many steps it has.
#include "backends/llvm/kernel.h"

#include "backends/llvm/evaluator.h"
#include "runtime/call/abi.h"

namespace cinter::backends {
namespace {

using lang::LoopKind;

/// The threads that reach a statement together.
struct Team {
  Value* first;
  /// This thread's place among them.
  Value* rank;
  /// Null for a thread that is alone.
  Value* size;
  int level = 0;
};

/// One of the loops that are shared together.
struct Level {
  const lang::For* loop;
  Value* begin;
  Value* trips;
};

/// A range of points, and the team that runs each of them.
struct Share {
  Value* begin;
  Value* end;
  Team team;
};

/// `loop` and the parallel loops right inside it, as far as their bounds make a box.
std::vector<const lang::For*> parallel_band(const lang::For& loop) {
  std::vector<const lang::For*> band = {&loop};
  while (band.back()->body.size() == 1 && band.back()->lets.empty()) {
    const auto* inner = std::get_if<lang::For>(&band.back()->body[0].what);
    const auto bounds_inner = [&](const lang::For* outer) {
      return lang::mentions(inner->begin, outer->variable) ||
             lang::mentions(inner->end, outer->variable);
    };
    if (inner == nullptr || inner->kind != LoopKind::parallel ||
        std::ranges::any_of(band, bounds_inner)) {
      break;
    }
    band.push_back(inner);
  }
  return band;
}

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
    if (loop.kind == LoopKind::parallel && team.size != nullptr) return share(loop, team, joins);
    Value* begin = evaluator_.evaluate(loop.begin);
    Value* end = evaluator_.evaluate(loop.end);
    if (loop.kind == LoopKind::unrolled) return unroll(loop, begin, end, team);
    if (loop.kind == LoopKind::parallel) evaluator_.bind(loop.worker, team.first);
    b_.loop(begin, end, loop.step, [&](Value* counter) {
      evaluator_.bind(loop.variable, counter);
      note_entry(loop, counter, begin);
      emit_body(loop, team);
    });
  }

  void note_entry(const lang::For& loop, Value* now, Value* first) {
    if (loop.enters)
      evaluator_.bind(*loop.enters, b_.CreateZExt(b_.CreateICmpEQ(now, first), b_.getInt64Ty()));
  }

  void emit_body(const lang::For& loop, const Team& team) {
    for (const lang::Let& let : loop.lets)
      evaluator_.bind(let.symbol, evaluator_.evaluate(let.value));
    emit(loop.body, team);
  }

  /// Parallel loops right inside one another are shared as one range of points.
  void share(const lang::For& outermost, const Team& team, bool joins) {
    std::vector<Level> levels;
    Value* points = nullptr;
    for (const lang::For* loop : parallel_band(outermost)) {
      Value* trips =
          evaluator_.evaluate(max(lang::ceil_div(loop->end - loop->begin, loop->step), 0));
      levels.push_back({loop, evaluator_.evaluate(loop->begin), trips});
      points = points != nullptr ? b_.CreateMul(points, trips) : trips;
    }
    const Share own = take_share(points, team, has_parallel_loop(levels.back().loop->body));
    for (const Level& level : levels) evaluator_.bind(level.loop->worker, own.team.first);
    visit(levels, own);
    if (!joins) wait_for(team);
  }

  /// Runs the points of a share, a stretch of the last loop at a time. The others count along like
  /// the wheels of an odometer, so nothing is divided on the way.
  void visit(std::span<const Level> levels, const Share& own) {
    const auto place = [&](const Level& level, Value* trip) {
      Value* offset =
          level.loop->step == 1 ? trip : b_.CreateMul(trip, b_.integer(level.loop->step));
      evaluator_.bind(level.loop->variable,
                      level.loop->begin == 0 ? offset : b_.CreateAdd(level.begin, offset));
    };
    const Level& last = levels.back();
    const auto stretch = [&](Value* begin, Value* end) {
      b_.loop(begin, end, 1, [&](Value* trip) {
        place(last, trip);
        note_entry(*last.loop, trip, begin);
        emit_body(*last.loop, own.team);
      });
    };
    if (levels.size() == 1) return stretch(own.begin, own.end);
    b_.when(b_.CreateICmpSLT(own.begin, own.end), [&] {
      // The position in each loop, and then the points that are left.
      IrValues state(levels.size(), own.begin);
      for (size_t n = levels.size(); n-- > 1;) {
        state[n - 1] = b_.CreateUDiv(state[n], levels[n].trips);
        state[n] = b_.CreateSub(state[n], b_.CreateMul(state[n - 1], levels[n].trips));
      }
      state.push_back(b_.CreateSub(own.end, own.begin));
      b_.repeat(state, [&](IrValues& next) {
        const size_t wheels = levels.size() - 1;
        for (size_t n = 0; n < wheels; ++n) place(levels[n], next[n]);
        Value* end = b_.CreateAdd(next[wheels], next.back());
        stretch(std::exchange(next[wheels], b_.integer(0)), b_.smin(end, last.trips));
        Value* carry = b_.integer(1);
        for (size_t n = wheels; n-- > 0;) {
          next[n] = b_.CreateAdd(next[n], carry);
          if (n == 0) break;
          Value* wraps = b_.CreateICmpEQ(next[n], levels[n].trips);
          next[n] = b_.CreateSelect(wraps, b_.integer(0), next[n]);
          carry = b_.CreateZExt(wraps, b_.getInt64Ty());
        }
        next.back() = b_.CreateSub(end, last.trips);
        return b_.CreateICmpSGT(next.back(), b_.integer(0));
      });
    });
  }

  void unroll(const lang::For& loop, Value* begin, Value* end, const Team& team) {
    const int64_t most = lang::upper_bound(loop.variable).constant().value() + 1;
    for (int64_t offset = 0; offset < most; offset += loop.step) {
      b_.when(b_.CreateICmpSLT(b_.CreateAdd(begin, b_.integer(offset)), end), [&] {
        evaluator_.bind(loop.variable, begin, offset);
        emit_body(loop, team);
      });
    }
  }

  Value* ceil_div(Value* x, Value* y) {
    return b_.CreateUDiv(b_.CreateAdd(x, b_.CreateSub(y, b_.integer(1))), y);
  }

  /// The shares are the same in every call, so each core finds its weights in its own cache. If the
  /// body has parallel loops too, threads that are spare here work together on those.
  Share take_share(Value* points, const Team& team, bool is_body_parallel) {
    const bool divides = is_body_parallel && team.level + 1 < runtime::kTeamLevels;
    Value* one = b_.integer(1);
    const auto edges = [&] {
      Value* groups = divides ? b_.smin(team.size, b_.smax(points, one)) : team.size;
      Value* group =
          divides ? b_.CreateUDiv(b_.CreateMul(team.rank, groups), team.size) : team.rank;
      IrValues parts;
      for (Value* edge : {group, b_.CreateAdd(group, one)}) {
        parts.push_back(ceil_div(b_.CreateMul(edge, points), groups));
        parts.push_back(divides ? ceil_div(b_.CreateMul(edge, team.size), groups) : edge);
      }
      return parts;
    };
    const IrValues parts = b_.choose(
        b_.CreateICmpEQ(team.size, one),
        [&] { return IrValues{b_.integer(0), b_.integer(0), points, one}; }, edges);
    if (!divides) return {parts[0], parts[2], alone(team)};
    return {parts[0],
            parts[2],
            {b_.CreateAdd(team.first, parts[1]), b_.CreateSub(team.rank, parts[1]),
             b_.CreateSub(parts[3], parts[1]), team.level + 1}};
  }

  Team alone(const Team& team) { return {b_.CreateAdd(team.first, team.rank), nullptr, nullptr}; }

  void wait_for(const Team& team) {
    b_.when(b_.CreateICmpSGT(team.size, b_.integer(1)), [&] {
      constexpr int64_t kBytes = sizeof(runtime::Barrier);
      Value* offset =
          b_.CreateAdd(b_.CreateMul(team.first, b_.integer(runtime::kTeamLevels * kBytes)),
                       b_.integer(team.level * kBytes));
      b_.call_external("cinter_barrier", b_.getVoidTy(),
                       {b_.CreatePtrAdd(barriers_, offset), team.rank, team.size});
    });
  }

  Builder& b_;
  Evaluator& evaluator_;
  Value* barriers_;
};

}  // namespace

llvm::FunctionType* kernel_type(Builder& b, const lang::LoopKernel& kernel) {
  const bool threaded = has_parallel_loop(kernel.body);
  std::vector<llvm::Type*> types(1 + kernel.parameters.buffers.size(), b.getPtrTy());
  types.resize(types.size() + kernel.parameters.sizes.size() + (threaded ? 2 : 0), b.getInt64Ty());
  if (threaded) types.push_back(b.getPtrTy());
  return llvm::FunctionType::get(b.getVoidTy(), types, false);
}

void emit_kernel(Builder& b, const lang::LoopKernel& kernel) {
  const auto& [buffers, sizes, origins] = kernel.parameters;
  const bool threaded = has_parallel_loop(kernel.body);
  llvm::Function* function =
      b.begin_function(kernel.name, b.getVoidTy(), kernel_type(b, kernel)->params(), true);

  llvm::Argument* argument = function->arg_begin();
  Evaluator evaluator(b, argument++);
  for (size_t n = 0; n < buffers.size(); ++n) {
    const lang::Buffer& buffer = buffers[n];
    // With threads, the barriers are where others write, which noalias would let LLVM ignore.
    if (threaded && contains(kernel.written, buffer)) {
      evaluator.note_shared(buffer);
    } else {
      argument->addAttr(llvm::Attribute::NoAlias);
    }
    evaluator.bind(buffer, argument++, origins[n]);
  }
  for (const Index& size : sizes) evaluator.bind(size, argument++);
  const Team all = threaded ? Team{b.integer(0), argument, argument + 1} : Team{b.integer(0)};
  KernelEmitter(b, evaluator, threaded ? argument + 2 : nullptr).emit(kernel.body, all, true);
  b.CreateRetVoid();
}

}  // namespace cinter::backends
