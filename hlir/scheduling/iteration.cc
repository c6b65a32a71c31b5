#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {
namespace {

using lang::Substitution;
using Indices = std::vector<Index>;

/// A float32 sum of ones stops growing at 2^24, which two levels of this many terms stay within.
constexpr int64_t kSumBlock = 4096;

/// What the generated code computes from the axes: addresses, and indices that are values.
Indices flat_indices(std::span<const Expr> roots) {
  Indices all;
  for_each_node(roots, [&](const Expr& expr, std::span<const Axis>) {
    const auto* load = lang::as<lang::Load>(expr);
    append(all, load != nullptr ? Indices{load->address()} : indices_in(expr));
  });
  return all;
}

/// Axes, and a way to replace them in whatever they run over.
struct Space {
  std::vector<Axis> axes;
  std::function<Indices()> indices;
  std::function<void(Substitution&)> substitute;

  void drop_single_points() {
    Substitution zeros;
    std::erase_if(axes, [&](const Axis& axis) {
      if (axis.extent() == 1) zeros.bind(axis, 0);
      return axis.extent() == 1;
    });
    substitute(zeros);
  }

  void split_divided() {
    for (size_t n = 0; n < axes.size();) {
      const Axis axis = axes[n];
      const int64_t factor = dividing_factor(axis);
      if (factor == 0) {
        ++n;
        continue;
      }
      const std::array parts = {Axis(axis.str(), axis.extent() / factor),
                                Axis(axis.str() + "'", factor)};
      substitute(Substitution().bind(axis, parts[0] * factor + parts[1]));
      axes.insert(axes.erase(axes.begin() + static_cast<ptrdiff_t>(n)), parts.begin(), parts.end());
    }
  }

  void merge_adjacent() {
    for (size_t n = axes.size(); n-- > 1;) {
      // A loop that runs once or never fits any address, but would cost the other its known extent.
      if (!axes[n - 1].extent().constant() && lang::upper_bound(axes[n - 1].extent()) == 1)
        continue;
      const Axis& inner = axes[n];
      const Axis merged(inner.str(), axes[n - 1].extent() * inner.extent());
      Substitution parts;
      parts.bind(axes[n - 1], merged / inner.extent()).bind(inner, merged % inner.extent());
      const auto divides = [&](const lang::Atom& atom) {
        return atom->kind > lang::AtomNode::Kind::data && mentions(lang::index_of(atom), merged);
      };
      if (inner.extent() == 0 || lang::any_atom(parts(indices()), divides)) continue;
      substitute(parts);
      axes[n - 1] = merged;
      axes.erase(axes.begin() + static_cast<ptrdiff_t>(n));
    }
  }

  void sort_by(const std::function<double(const Axis&)>& key) {
    std::ranges::stable_sort(axes, {}, key);
  }

 private:
  /// A constant that some index divides `axis` by, and that divides its extent. Otherwise 0.
  int64_t dividing_factor(const Axis& axis) const {
    int64_t found = 0;
    lang::for_each_atom(indices(), [&](const lang::Atom& atom) {
      if (atom->kind != lang::AtomNode::Kind::quotient || !atom->b.constant()) return;
      const int64_t stride = lang::stride_along(atom->a, axis).value_or(0).constant().value_or(0);
      if (stride <= 0 || lang::offset_of(atom->b) % stride != 0) return;
      const int64_t factor = lang::offset_of(atom->b) / stride;
      if (factor > 1 && axis.extent() != factor && axis.extent() != 0 &&
          axis.extent() % factor == 0)
        found = factor;
    });
    return found;
  }
};

double falling_stride(const Index& address, const Axis& axis) {
  return -std::abs(
      lang::estimate(lang::stride_along(address, axis).value_or(INT32_MAX), kTypicalSize));
}

Expr blocked_sum(const Axis& axis, const Expr& body) {
  if (lang::provably_nonnegative(kSumBlock - axis.extent())) return sum({axis}, body);
  const Axis block(axis.str() + ".block", lang::ceil_div(axis.extent(), kSumBlock));
  const Axis within(axis.str(), min(kSumBlock, axis.extent() - block * kSumBlock));
  return sum({block}, sum({within}, Substitution().bind(axis, block * kSumBlock + within)(body)));
}

Expr simplify_reduction(const lang::Reduction& reduction, Expr body, bool contracts) {
  Space space{reduction.axes, [&] { return flat_indices({&body, 1}); },
              [&](Substitution& with) { body = with(body); }};
  space.split_divided();
  // In the order of the first operand that is read, which for a contraction is not the weights.
  if (const Indices all = space.indices(); !all.empty()) {
    space.sort_by([&](const Axis& axis) { return falling_stride(all[0], axis); });
  }
  space.merge_adjacent();
  // The longest goes innermost, unless neighbouring terms are taken together.
  if (contracts && is_float(body.dtype()) && !lang::unpacks(body))
    space.sort_by([](const Axis& axis) { return lang::estimate(axis.extent(), kTypicalSize); });
  const Index terms = lang::product(extents_of(space.axes));
  if (contracts || reduction.combine != lang::Combine::sum || body.dtype() != DType::f32 ||
      lang::provably_nonnegative(kSumBlock - terms)) {
    return reduce(reduction.combine, space.axes, body);
  }
  for (auto axis = space.axes.rbegin(); axis != space.axes.rend(); ++axis)
    body = blocked_sum(*axis, body);
  return body;
}

void reshape_loops(Stage& stage, size_t fixed, const std::function<void(Space&)>& reshape) {
  const auto indices = [&] {
    Indices all = flat_indices(
        transformed(stage.stores, [](const lang::Store& store) { return store.value; }));
    for (const lang::Store& store : stage.stores) {
      all.push_back(store.address());
      lang::for_each_atom(store.indices, [&](const lang::Atom& atom) {
        if (atom->data) append(all, flat_indices(std::array{Expr(atom->data)}));
      });
    }
    append(all, stage.guards);
    return all;
  };
  Space space{transformed(std::span(stage.loops).subspan(fixed),
                          [](const lang::Loop& loop) { return loop.axis; }),
              indices, [&](Substitution& with) { stage.substitute(with); }};
  space.drop_single_points();
  if (stage.order.empty()) reshape(space);
  while (stage.loops.size() > fixed) stage.loops.pop_back();
  append(stage.loops, loops_over(space.axes));
}

Indices subscripts_of(const Stage& stage, const Buffer& buffer) {
  const std::vector<lang::Read> reads = reads_of(stage);
  return std::ranges::find(reads, buffer, [](const lang::Read& read) { return read.load.buffer; })
      ->load.indices;
}

/// Splits the loop that one of the subscripts divides by the least, if there is one.
bool split_unevenly(Stage& stage, const Indices& subscripts) {
  lang::Atom least;
  lang::for_each_atom(subscripts, [&](const lang::Atom& atom) {
    if (atom->kind == lang::AtomNode::Kind::quotient && atom->b.constant() &&
        stage.depth_of(atom->a - lang::offset_of(atom->a)) &&
        (!least || lang::offset_of(atom->b) < lang::offset_of(least->b))) {
      least = atom;
    }
  });
  if (!least) return false;
  const int64_t shift = lang::offset_of(least->a);
  const auto at = stage.loops.begin() + static_cast<ptrdiff_t>(*stage.depth_of(least->a - shift));
  const Axis whole = at->axis;
  const Axis outer(whole.str(), lang::ceil_div(whole.extent() + shift, least->b));
  const Axis inner(whole.str() + "'", least->b);
  stage.loops.insert(stage.loops.erase(at), {lang::Loop{outer}, lang::Loop{inner}});
  const Index position = outer * least->b + inner - shift;
  append(stage.guards, Indices{position, whole.extent() - 1 - position});
  stage.substitute(Substitution().bind(whole, position));
  return true;
}

/// Makes one loop of those for which `subscript` is the row-major position.
void fuse_along(Stage& stage, const Index& subscript) {
  std::vector<Axis> inner_first;
  Index extent = 1, covered;
  while (covered != subscript) {
    const auto next = std::ranges::find_if(stage.loops, [&](const lang::Loop& loop) {
      return !contains(inner_first, loop.axis) &&
             lang::stride_along(subscript, loop.axis) == extent;
    });
    if (next == stage.loops.end()) return;
    inner_first.push_back(next->axis);
    covered = covered + next->axis * extent;
    extent = extent * next->axis.extent();
  }
  if (inner_first.size() < 2) return;
  const Axis fused(inner_first.back().str(), extent);
  stage.loops[*stage.depth_of(inner_first.back())] = {fused};
  std::erase_if(stage.loops, [&](const lang::Loop& x) { return contains(inner_first, x.axis); });
  Substitution parts;
  Index rest = fused;
  for (const Axis& axis : inner_first) {
    parts.bind(axis, axis == inner_first.back() ? rest : rest % axis.extent());
    rest = rest / axis.extent();
  }
  stage.substitute(parts);
}

}  // namespace

void iterate_like(Stage& stage, const Buffer& tiles) {
  while (split_unevenly(stage, subscripts_of(stage, tiles))) split_divided_loops(stage, 0);
  for (const Index& subscript : subscripts_of(stage, tiles)) fuse_along(stage, subscript);
}

void simplify_iteration(Stage& stage, size_t fixed) {
  reshape_loops(stage, fixed, [&](Space& space) {
    space.split_divided();
    const Index address = stage.stores[0].address();
    space.sort_by([&](const Axis& axis) { return falling_stride(address, axis); });
    space.merge_adjacent();
  });
  simplify_reductions(stage);
}

void split_divided_loops(Stage& stage, size_t fixed) {
  reshape_loops(stage, fixed, [](Space& space) { space.split_divided(); });
}

void simplify_reductions(Stage& stage) {
  rebuild_values(stage,
                 [](const Expr& expr, std::span<const Expr> operands) -> std::optional<Expr> {
                   const auto* reduction = lang::as<lang::Reduction>(expr);
                   if (reduction == nullptr) return std::nullopt;
                   return simplify_reduction(*reduction, operands[0], is_contraction(expr));
                 });
}

void rebuild_values(Stage& stage, const NodeRewrite& replace) {
  std::map<std::shared_ptr<const lang::ExprNode>, Expr> done;
  const std::function<Expr(const Expr&)> rebuild = [&](const Expr& expr) {
    if (operands_of(expr).empty()) return expr;
    if (const auto found = done.find(expr.node()); found != done.end()) return found->second;
    const std::vector<Expr> operands = transformed(operands_of(expr), rebuild);
    std::optional<Expr> result = replace(expr, operands);
    if (const auto* op = lang::as<lang::ScalarOp>(expr); op != nullptr && !result)
      result = apply(*op, operands, expr.dtype());
    return done.emplace(expr.node(), result.value_or(expr)).first->second;
  };
  for (lang::Store& store : stage.stores) store.value = rebuild(store.value);
}

}  // namespace cinter::hlir
