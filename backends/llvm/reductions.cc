// Reductions with their accumulators in registers. A contraction's micro-kernel is the case of a
// sum of products over a tile.
#include <bit>
#include <numeric>
#include <set>

#include "backends/llvm/evaluator.h"
#include "backends/llvm/ops.h"

namespace cinter::backends {
namespace {

using lang::Expr;
using lang::Reduction;

constexpr int kMaxChains = 4;
/// In one byte of packed weights.
constexpr int64_t kMaxFields = 4;

const Reduction& reduction_in(const Expr& expr) { return *lang::as<Reduction>(expr); }
const Expr& body_of(const Expr& reduction) { return operands_of(reduction)[0]; }

void find_outermost(const Expr& expr, std::set<const lang::ExprNode*>& seen,
                    std::vector<Expr>& found) {
  if (!seen.insert(expr.node().get()).second) return;
  if (lang::as<Reduction>(expr) != nullptr) return found.push_back(expr);
  for (const Expr& operand : operands_of(expr)) find_outermost(operand, seen, found);
}

Value* combine(Builder& b, const Expr& reduction, Value* x, Value* y) {
  const DType dtype = reduction.dtype();
  return emit_op(b, op_of(reduction_in(reduction).combine), {x, y}, dtype, dtype);
}

Value* combine_lanes(Builder& b, const Expr& reduction, Value* x) {
  for (int half = Builder::lanes_in(x) / 2; half >= 1; half /= 2) {
    std::vector<int> picks(2 * static_cast<size_t>(half));
    std::iota(picks.begin(), picks.end(), 0);
    const llvm::ArrayRef all(picks);
    x = half == 1 ? combine(b, reduction, b.CreateExtractElement(x, b.integer(0)),
                            b.CreateExtractElement(x, b.integer(1)))
                  : combine(b, reduction, b.CreateShuffleVector(x, all.take_front(half)),
                            b.CreateShuffleVector(x, all.take_back(half)));
  }
  return x;
}

/// How deep the reductions inside this one go.
int nesting_in(const Expr& reduction) {
  int deepest = 0;
  for (const Expr& inner : outermost_reductions({&body_of(reduction), 1}))
    deepest = std::max(deepest, 1 + nesting_in(inner));
  return deepest;
}

}  // namespace

std::vector<Expr> outermost_reductions(std::span<const Expr> roots) {
  std::set<const lang::ExprNode*> seen;
  std::vector<Expr> found;
  for (const Expr& root : roots) find_outermost(root, seen, found);
  return found;
}

void Evaluator::reduce_within(std::span<const Expr> roots, std::span<const Point> points) {
  std::vector<Expr> waiting = outermost_reductions(roots);
  std::erase_if(waiting, [&](const Expr& each) { return known(each, points.back()) != nullptr; });
  // One may be inside another, as a mean is inside a variance. It then comes first, and the outer
  // one shares its pass with none, whose axes the loops inside would bind anew.
  std::ranges::stable_sort(waiting, {}, nesting_in);
  while (!waiting.empty()) {
    const auto extents = indices_in(waiting[0]);
    const auto others = std::stable_partition(
        waiting.begin() + 1, waiting.end(),
        [&](const Expr& each) { return indices_in(each) == extents && nesting_in(each) == 0; });
    reduce_together({waiting.begin(), others}, points);
    waiting.erase(waiting.begin(), others);
  }
}

void Evaluator::reduce_together(std::span<const Expr> reductions, std::span<const Point> points) {
  Pass pass{};
  std::set<Key> seen;
  for (const Point point : points) {
    for (const Expr& reduction : reductions) {
      if (seen.insert({reduction.node(), distinct(reduction, point)}).second) {
        pass.accumulators.push_back({reduction, point});
      }
    }
  }
  const size_t count = pass.accumulators.size();
  const bool innermost = nesting_in(reductions[0]) == 0;
  pass.in_lanes = innermost && reduction_width_ > 1 && !lane_;
  pass.in_groups =
      std::ranges::all_of(reductions, [&](const Expr& each) { return dot_for(each) != nullptr; });
  pass.inner = reduction_in(reductions[0]).axes.size() - (pass.in_groups ? 2 : 1);
  const int step = pass.in_lanes ? reduction_width_ : 1;
  const int64_t length = indices_in(reductions[0])[pass.inner].constant().value_or(INT32_MAX);
  pass.is_unrolled =
      !pass.in_lanes && length <= kMaxFields && lang::unpacks(body_of(reductions[0]));
  // So many independent additions keep the ports busy.
  const int in_flight = b_.target().multiply_add_ports * b_.target().multiply_add_latency;
  const auto wanted =
      std::min<int64_t>({ceil_div(in_flight, static_cast<int64_t>(count)), kMaxChains,
                         pass.is_unrolled ? length : length / step / 2});
  pass.chains = innermost && wanted > 1 && !(is_edge() && tier_)
                    ? static_cast<int>(std::bit_floor<uint64_t>(wanted))
                    : 1;

  IrValues values;
  for (int chain = 0; chain < pass.chains; ++chain) {
    for (const auto& [reduction, point] : pass.accumulators) {
      const int width = lane_ && mentions(reduction, *lane_) ? lanes_at(point).width : step;
      const Scalar identity = identity_of(reduction_in(reduction).combine, reduction.dtype());
      values.push_back(b_.spread(b_.constant(identity), width));
    }
  }
  if (!pass.in_lanes && points.back().tier == 0) prefetch_shared(pass);
  values = reduce_from(pass, 0, std::move(values));
  for (size_t n = 0; n < count; ++n) {
    const auto& [reduction, point] = pass.accumulators[n];
    for (size_t half = pass.chains / 2; half >= 1; half /= 2) {
      for (size_t at = n; at < half * count; at += count)
        values[at] = combine(b_, reduction, values[at], values[at + half * count]);
    }
    scopes_.back()[{reduction.node(), distinct(reduction, point)}] =
        pass.in_lanes ? combine_lanes(b_, reduction, values[n]) : values[n];
  }
}

/// A scan's state comes partly from other cores. The loop would meet those cache misses one at a
/// time, so all its lines are asked for at once.
void Evaluator::prefetch_shared(const Pass& pass) {
  constexpr int64_t kLine = 64;
  constexpr int64_t kFewestLines = 4;
  constexpr int64_t kMostLines = 32;
  std::set<const lang::BufferNode*> fetched;
  for (const auto& [reduction, point] : pass.accumulators) {
    const std::vector<lang::Axis>& axes = reduction_in(reduction).axes;
    lang::for_each_node(
        {&body_of(reduction), 1},
        [&, at = point](const Expr& expr, std::span<const lang::Axis> around) {
          const auto* element = lang::as<lang::Load>(expr);
          if (element == nullptr || !around.empty() || pass.inner > 0 ||
              !contains(shared_, element->buffer) || !lane_ || mentions(expr, *lane_)) {
            return;
          }
          const Index step = lang::stride_along(element->address(), axes[0]).value_or(0);
          const int64_t bytes =
              (step * axes[0].extent()).constant().value_or(0) * size_of(expr.dtype());
          if (bytes < kFewestLines * kLine || bytes > kMostLines * kLine ||
              !fetched.insert(element->buffer.node().get()).second)
            return;
          const Scope scope(*this);
          for (const lang::Axis& axis : axes) bind(axis, nullptr);
          Value* start = address_of(element->buffer, element->address(), at).pointer;
          for (int64_t offset = 0; offset < bytes; offset += kLine)
            prefetch(b_, b_.at_byte(start, offset));
        });
  }
}

IrValues Evaluator::reduce_from(const Pass& pass, size_t axis, IrValues values) {
  const auto& axes = reduction_in(pass.accumulators[0].reduction).axes;
  Value* extent = index_of(axes[axis].extent(), pass.accumulators[0].point);
  if (axis == pass.inner) return reduce_last_axis(pass, extent, std::move(values));
  return b_.loop(b_.integer(0), extent, 1, values, [&](Value* position, IrValues carried) {
    const Scope scope(*this);
    for (const Accumulator& each : pass.accumulators)
      bind(reduction_in(each.reduction).axes[axis], position);
    return reduce_from(pass, axis + 1, std::move(carried));
  });
}

IrValues Evaluator::reduce_last_axis(const Pass& pass, Value* extent, IrValues values) {
  const size_t count = pass.accumulators.size();
  const int64_t width = pass.in_lanes ? reduction_width_ : 1;
  if (!llvm::isa<llvm::Constant>(extent)) extent = b_.smax(extent, b_.integer(0));
  Value* done = b_.integer(0);
  const auto advance = [&](int chains) {
    const int64_t step = chains * width;
    Value* end = step == 1 ? extent : b_.CreateAnd(extent, b_.integer(-step));
    // Dots are bound by the decoder. If their loop counts bytes, x86 can scale it for a panel too.
    const int shift = pass.in_groups ? 2 : 0;
    const auto scaled = [&](Value* x) { return shift == 0 ? x : b_.CreateShl(x, shift); };
    const auto iterate = [&](Value* counter, IrValues carried) {
      Value* position = shift == 0 ? counter : b_.CreateLShr(counter, shift, "", /*isExact=*/true);
      for (int chain = 0; chain < chains; ++chain) {
        accumulate(pass, {position, chain * width}, b_.integer(width),
                   std::span(carried).subspan(chain * count, count));
      }
      return carried;
    };
    values = b_.loop(scaled(done), scaled(end), step << shift, values, iterate);
    done = end;
  };
  if (pass.is_unrolled) {
    for (int64_t n = 0; n < llvm::cast<llvm::ConstantInt>(extent)->getSExtValue(); ++n)
      accumulate(pass, {nullptr, n}, b_.integer(1),
                 std::span(values).subspan(n % pass.chains * count, count));
    return values;
  }
  if (pass.chains > 1) advance(pass.chains);
  advance(1);
  if (!pass.in_lanes) return values;
  const auto masked_tail = [&] {
    IrValues last = values;
    accumulate(pass, {done}, b_.CreateSub(extent, done), std::span(last).first(count));
    return last;
  };
  return b_.choose(b_.CreateICmpSLT(done, extent), masked_tail, [&] { return values; });
}

/// The instruction that sums the last axis, if the terms along it share a word in both operands.
const lang::DotInstruction* Evaluator::dot_for(const Expr& reduction) const {
  const std::vector<lang::Axis>& axes = reduction_in(reduction).axes;
  const Expr& body = body_of(reduction);
  if (!lane_ || !mentions(body, *lane_) || reduction_in(reduction).combine != lang::Combine::sum ||
      axes.size() < 2) {
    return nullptr;
  }
  return lang::find_dot(b_.target(), [&](const lang::DotInstruction& dot) {
    const auto lies_in_words = [&](const Expr& factor) {
      const Index address = lang::widened_load(factor)->address();
      const auto across = lang::stride_along(address, *lane_);
      return lang::stride_along(address, axes.back()) == 1 && (across == 0 || across == dot.group);
    };
    return dot.takes(body) && axes.back().extent() == dot.group &&
           vectors_[0].width >= dot.fewest_lanes &&
           std::ranges::all_of(operands_of(body), lies_in_words);
  });
}

/// A factor's whole group, as one word.
Value* Evaluator::group_of(const Expr& factor, int group, Point point) {
  if (Value* word = known(factor, point)) return word;
  const lang::Load& element = *lang::widened_load(factor);
  Address words = address_of(element.buffer, element.address(), point);
  words.stride = b_.CreateUDiv(words.stride, b_.integer(group));
  words.dtype = group * size_of(words.dtype) == size_of(DType::u16) ? DType::u16 : DType::u32;
  ActiveLanes lanes = lanes_at(point);
  if (element.buffer.node()->padded) lanes = {lanes.width, lanes.width};
  return scopes_.back()[{factor.node(), distinct(factor, point)}] = load(b_, words, lanes);
}

void Evaluator::accumulate(const Pass& pass, Sum position, Value* count, std::span<Value*> values) {
  const Scope scope(*this);
  std::vector<Expr> bodies;
  std::vector<Point> points;
  for (const auto& [reduction, point] : pass.accumulators) {
    if (pass.in_groups) bind(reduction_in(reduction).axes.back(), nullptr);
    bind(reduction_in(reduction).axes[pass.inner], position.value, position.offset);
    bodies.push_back(body_of(reduction));
    if (!contains(points, point)) points.push_back(point);
  }
  reduce_within(bodies, points);
  for (const auto& [owner, element] : step_prefetches_) {
    const auto is_owner = [&, node = owner.node()](const Accumulator& each) {
      return each.reduction.node() == node;
    };
    // With one tier, the loads themselves keep memory busy.
    if (tier_count_ > 1 && position.offset == 0 && std::ranges::any_of(pass.accumulators, is_owner))
      prefetch(b_, address_of(element.buffer, element.address(), {}).pointer);
  }
  for (size_t n = 0; n < values.size(); ++n) {
    const auto& [reduction, point] = pass.accumulators[n];
    if (pass.in_lanes) {
      lane_ = reduction_in(reduction).axes.back();
      vectors_ = {ActiveLanes::first(b_, reduction_width_, count)};
    }
    const Expr& body = bodies[n];
    Value* next = nullptr;
    if (pass.in_groups) {
      const lang::DotInstruction& dot = *dot_for(reduction);
      auto words = transformed(operands_of(body),
                               [&](const Expr& x) { return group_of(x, dot.group, point); });
      if (lang::widened_load(operands_of(body)[0])->buffer.dtype() != dot.left)
        std::swap(words[0], words[1]);
      next = emit_dot(b_, dot, values[n], words[0], words[1]);
    } else if (reduction_in(reduction).combine == lang::Combine::sum && is_float(body.dtype()) &&
               is_op(body, lang::ScalarOp::mul)) {
      Value* left = value_of(operands_of(body)[0], point);
      next = b_.multiply_add(left, value_of(operands_of(body)[1], point), values[n]);
    } else {
      next = combine(b_, reduction, values[n], value_of(body, point));
    }
    Value* mask = pass.in_lanes ? vectors_[0].mask : nullptr;
    values[n] = mask != nullptr ? b_.CreateSelect(mask, next, values[n]) : next;
  }
  if (pass.in_lanes) lane_.reset();
}

}  // namespace cinter::backends
