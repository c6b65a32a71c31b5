#include "hlir/scheduling/packing.h"

#include <bit>
#include <numeric>

#include "hlir/scheduling/iteration.h"
#include "lang/commands/definitions.h"
#include "lang/index/tabulate.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

using lang::Read;

/// If `dot` can sum `expr`, the factor that is a vector of `lanes`. It is laid out in groups by
/// packing, and the other one, which is broadcast, must be so already.
const lang::Load* vector_factor(const lang::DotInstruction& dot, const Expr& expr,
                                const Axis& lanes) {
  if (!is_contraction(expr) || !dot.takes(operands_of(expr)[0])) return nullptr;
  const Axis& k = lang::as<lang::Reduction>(expr)->axes.back();
  std::vector<Expr> factors = operands_of(operands_of(expr)[0]);
  if (mentions(factors[1], lanes)) std::swap(factors[0], factors[1]);
  const bool fits = k.extent() % dot.group == 0 && mentions(factors[0], k) &&
                    !mentions(factors[1], lanes) &&
                    lang::stride_along(lang::widened_load(factors[1])->address(), k) == 1;
  return fits ? lang::widened_load(factors[0]) : nullptr;
}

/// The loads that `dot` would take as vectors of `lanes`.
std::vector<lang::Load> vector_factors(const lang::DotInstruction& dot, const Stage& stage,
                                       const Axis& lanes) {
  std::vector<lang::Load> factors;
  // A short loop gets the narrowest vector that holds it.
  if (2 * typical(lanes.extent()) <= dot.fewest_lanes) return factors;
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis>) {
    if (const lang::Load* factor = vector_factor(dot, expr, lanes)) factors.push_back(*factor);
  });
  return factors;
}

/// Ends each sum that `dot` takes with an axis inside a group, which is the form in which the back
/// end knows it. `reads` follow.
void group_terms(Stage& stage, std::span<Read> reads, const lang::DotInstruction& dot,
                 const Axis& lanes) {
  rebuild_values(stage, [&](const Expr& expr, std::span<const Expr> body) -> std::optional<Expr> {
    const lang::Load* factor = vector_factor(dot, expr, lanes);
    if (factor == nullptr) return std::nullopt;
    std::vector<Axis> axes = lang::as<lang::Reduction>(expr)->axes;
    const Axis k =
        std::exchange(axes.back(), Axis(axes.back().str(), axes.back().extent() / dot.group));
    axes.emplace_back("term", dot.group);
    lang::Substitution split;
    split.bind(k, axes.end()[-2] * dot.group + axes.back());
    for (Read& read : reads) {
      if (read.load != *factor) continue;
      read.load.indices = split(read.load.indices);
      read.around.pop_back();
      append(read.around, std::span(axes).last(2));
    }
    return sum(axes, split(body[0]));
  });
}

/// One operand as [loops..., panel, reductions..., column in the panel]. The terms of a group lie
/// next to each other, inside the column.
class Panels {
 public:
  Panels(const Site& site, const Tiling& tiling, const Read& read, bool is_grouped = false)
      : source_(read.load),
        lanes_(tiling.lanes ? site.axis(tiling.lanes) : read.around.back()),
        columns_(tiling.lanes && !read.around.empty() ? tiling.columns() : INT64_MAX),
        is_grouped_(is_grouped) {
    // One panel for a whole extent has full vectors, or the narrow one that holds it.
    if (const auto extent = lanes_.extent().constant()) {
      const auto narrow = static_cast<int64_t>(std::bit_ceil<uint64_t>(*extent));
      columns_ =
          std::min(columns_, *extent < tiling.width ? narrow : round_up(*extent, tiling.width));
    }
    const Index address = source_.address();
    for (const lang::Loop& loop : site.stage.loops) {
      if (loop.axis != lanes_ && mentions(address, loop.axis)) axes_.push_back(loop.axis);
    }
    outer_ = std::ssize(axes_);
    for (const Axis& axis : read.around) {
      if (axis != lanes_ && mentions(address, axis)) axes_.push_back(axis);
    }
  }

  std::optional<Index> stride() const { return lang::stride_along(source_.address(), lanes_); }

  /// The address depends on nothing but axes with fixed extents, and the copy would be no larger.
  bool is_possible(bool needs_constants) const {
    bool possible = true;
    double elements = 1;
    for (const Axis& axis : all_axes()) {
      const Index& extent = axis.extent();
      possible = possible && (needs_constants ? extent.constant().has_value()
                                              : lang::upper_bound(extent) == extent);
      elements *= lang::estimate(extent, kTypicalSize);
    }
    lang::for_each_atom(source_.address(), [&](const lang::Atom& atom) {
      const bool is_size =
          atom->kind == lang::AtomNode::Kind::symbol && !contains(all_axes(), lang::index_of(atom));
      possible = possible && !atom->data && !(is_size && needs_constants);
    });
    return possible &&
           elements <= 2 * lang::estimate(source_.buffer.node()->elements, kTypicalSize);
  }

  Expr pack_now(const Tensor& constant, Places& places) const {
    const Buffer layout = make_buffer(true);
    const int64_t slack = runtime::kAlignment;  // For `BufferNode::padded`.
    Tensor tensor =
        places.arena.zeros(constant.dtype(), lang::offset_of(layout.node()->elements) + slack);
    // The lanes as two axes, so that both addresses are linear. The last panel may be short.
    const int64_t whole = lang::offset_of(lanes_.extent()) / columns_;
    const int64_t rest = lang::offset_of(lanes_.extent()) % columns_;
    for (const auto& [first, panels, width] :
         {std::array<int64_t, 3>{0, whole, columns_}, {whole, 1, rest}}) {
      const Axis panel("panel", panels);
      const Axis column("column", width);
      lang::Grid grid;
      grid.add_axis(panel, panels);
      for (const Axis& axis : axes_) grid.add_axis(axis, lang::offset_of(axis.extent()));
      grid.add_axis(column, width);
      const Index from =
          lang::Substitution().bind(lanes_, (first + panel) * columns_ + column)(source_.address());
      grid.move(constant, from, tensor, address_of(layout, subscripts(first + panel, column)));
    }
    const Buffer packed = make_buffer(true, is_grouped_ && lang::has_small_pairs(tensor));
    places.place(packed, std::move(tensor));
    return read_from(packed);
  }

  Expr pack_in_each_run(const Site& site, lang::Nest& copies) && {
    const std::vector<lang::Loop> around = loops_around_copy(site);
    for (const lang::Loop& loop : around)
      outer_ -= static_cast<ptrdiff_t>(std::erase(axes_, loop.axis));
    const Buffer packed = make_buffer(false);
    const Axis panel("panel", lang::ceil_div(lanes_.extent(), columns_));
    const Axis column("column", columns_);
    std::vector<Axis> order = axes_;
    order.insert(order.begin() + outer_, panel);
    order.push_back(column);
    if (!around.empty()) {
      order.insert(order.begin(), Axis("once", around.back().enters.value()));
      copies.locals.push_back(packed);
    }
    Stage copy{around, {{packed, subscripts(panel, column), source_.buffer.at(source_.indices)}}};
    append(copy.loops, loops_over(order));
    copy.guards = {lanes_.extent() - 1 - lanes_};
    copy.substitute(lang::Substitution().bind(lanes_, panel * columns_ + column));
    unshare_loops(copy, around.size());
    copies.stages.push_back(std::move(copy));
    return read_from(packed);
  }

 private:
  /// In a chain, a thread copies the keys of one head as it comes to that head's bands. They are
  /// then in its cache, and need no room for all heads. What several heads share is copied ahead.
  std::vector<lang::Loop> loops_around_copy(const Site& site) const {
    if (!site.band) return {};
    const auto fixed = std::span(site.stage.loops).first(site.fixed);
    const bool is_shared = std::ranges::any_of(fixed.first(site.fixed - 1), [&](const auto& loop) {
      return loop.axis.extent() != 1 && !contains(axes_, loop.axis);
    });
    return is_shared ? std::vector<lang::Loop>() : std::vector(fixed.begin(), fixed.end());
  }

  std::vector<Axis> all_axes() const {
    std::vector<Axis> all = axes_;
    all.push_back(lanes_);
    return all;
  }

  std::vector<Index> subscripts(const Index& panel, const Index& column) const {
    std::vector<Index> all = as_indices(axes_);
    all.insert(all.begin() + outer_, panel);
    all.push_back(column);
    return all;
  }

  Buffer make_buffer(bool padded, bool small_pairs = false) const {
    Shape shape = extents_of(axes_);
    shape.insert(shape.begin() + outer_, lang::ceil_div(lanes_.extent(), columns_));
    shape.emplace_back(columns_);
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (is_grouped_) std::swap(order.back(), order[order.size() - 2]);
    lang::BufferNode node =
        *lang::make_buffer(source_.buffer.name() + ".packed", source_.buffer.dtype(), shape, order)
             .node();
    node.padded = padded;
    node.small_pairs = small_pairs;
    return lang::make_buffer(std::move(node));
  }

  Expr read_from(const Buffer& packed) const {
    return packed.at(subscripts(lanes_ / columns_, lanes_ % columns_));
  }

  lang::Load source_;
  Axis lanes_;
  int64_t columns_;
  bool is_grouped_;
  std::vector<Axis> axes_;
  ptrdiff_t outer_;
};

}  // namespace

const lang::DotInstruction* integer_dot(const Site& site, const Tiling& tiling,
                                        const runtime::Target& target) {
  if (!tiling.lanes || !has_integer_contraction(site.stage)) return nullptr;
  const std::vector<Read> reads = reads_of(site.stage);
  const auto can_be_packed = [&](const lang::Load& factor) {
    const bool is_constant = contains(site.constants, factor.buffer);
    return (is_constant || site.can_copy(factor)) &&
           Panels(site, tiling, *std::ranges::find(reads, factor, &Read::load))
               .is_possible(is_constant);
  };
  return lang::find_dot(target, [&](const lang::DotInstruction& dot) {
    return std::ranges::any_of(vector_factors(dot, site.stage, site.axis(tiling.lanes)),
                               can_be_packed);
  });
}

void plan_operands(Plan& plan, const Site& site, const runtime::Target& target) {
  const Tiling& tiling = plan.tiling;
  const std::vector<Read> reads = reads_of(site.stage);
  const auto* integers = integer_dot(site, tiling, target);
  for (size_t n = 0; n < reads.size() && site.may_pack; ++n) {
    const bool reduced = !reads[n].around.empty();
    if (!tiling.lanes && !(tiling.vector_reductions && reduced)) continue;
    const Panels panels(site, tiling, reads[n]);
    const auto stride = panels.stride();
    const bool in_tile = tiling.lanes && reduced;
    if (stride == 0 || (stride == 1 && !in_tile)) continue;
    if (contains(site.constants, reads[n].load.buffer) && panels.is_possible(true)) {
      plan.packing.push_back({.read = n, .in_each_run = false});
    } else if (site.can_copy(reads[n].load) && in_tile && panels.is_possible(false) &&
               (integers != nullptr ||
                ((stride != 1 || site.fixed > 0) &&
                 reuse_of(site.stage, reads[n].load) >= kCosts.reuse_worth_a_copy))) {
      plan.packing.push_back({.read = n, .in_each_run = true});
    }
  }
  if (!tiling.lanes || plan.packing.empty()) return;
  plan.dot = lang::find_dot(target, [&](const lang::DotInstruction& dot) {
    const std::vector<lang::Load> factors =
        vector_factors(dot, site.stage, site.axis(tiling.lanes));
    for (PackedOperand& operand : plan.packing)
      operand.in_groups = contains(factors, reads[operand.read].load);
    return std::ranges::any_of(plan.packing, &PackedOperand::in_groups);
  });
}

lang::Nest pack_operands(const Plan& plan, const Site& site, Places& places) {
  Stage stage = site.stage;
  std::vector<Read> reads = reads_of(stage);
  if (plan.dot != nullptr) group_terms(stage, reads, *plan.dot, site.axis(plan.tiling.lanes));
  lang::Nest nest;
  const auto packed = transformed(plan.packing, [&](const PackedOperand& operand) {
    const Read& read = reads[operand.read];
    Panels panels(site, plan.tiling, read, operand.in_groups);
    return operand.in_each_run ? std::move(panels).pack_in_each_run(site, nest)
                               : panels.pack_now(*places.constant_in(read.load.buffer), places);
  });
  lang::Substitution redirect([&](const lang::Load& load) -> std::optional<Expr> {
    for (size_t n = 0; n < packed.size(); ++n) {
      if (reads[plan.packing[n].read].load == load) return packed[n];
    }
    return std::nullopt;
  });
  if (!packed.empty()) stage.substitute(redirect);
  nest.stages.push_back(std::move(stage));
  return nest;
}

}  // namespace cinter::hlir
