#include "hlir/scheduling/prefetch.h"

namespace cinter::hlir {
namespace {

std::vector<Axis> own_axes(const Stage& stage, size_t shared) {
  std::vector<Axis> axes;
  for (const lang::Loop& loop : std::span(stage.loops).subspan(shared)) {
    if (loop.axis.extent() != 1) axes.push_back(loop.axis);
  }
  return axes;
}

}  // namespace

void prefetch_next_iteration(lang::Nest& nest, size_t shared, size_t host) {
  const std::vector<Axis> target = own_axes(nest.stages[host], shared);
  const Axis step = nest.stages[host].loops[shared - 1].axis;
  std::vector<lang::Load> wanted;
  for (const Stage& stage : nest.stages) {
    const std::vector<Axis> axes = own_axes(stage, shared);
    if (axes.empty() || !std::ranges::equal(axes, target, {}, &Axis::extent, &Axis::extent))
      continue;
    lang::Substitution ahead;
    ahead.bind(step, step + 1);
    auto counterpart = target.begin();
    for (const lang::Loop& loop : std::span(stage.loops).subspan(shared))
      ahead.bind(loop.axis, loop.axis.extent() == 1 ? Index(0) : Index(*counterpart++));
    const auto add = [&](const lang::Load& element) {
      // A position that data decides would have to be read, and the next one may not exist.
      const Index address = element.address();
      const bool is_computed = !lang::any_atom({address}, [](const auto& x) { return !!x->data; });
      if (is_computed && !contains(nest.locals, element.buffer) && lang::mentions(address, step) &&
          lang::stride_along(address, axes.back()) == 1 &&
          std::ranges::find(wanted, element.buffer, &lang::Load::buffer) == wanted.end()) {
        wanted.push_back({element.buffer, ahead(element.indices)});
      }
    };
    for (const lang::Read& read : reads_of(stage)) {
      if (read.around.empty()) add(read.load);
    }
    for (const lang::Store& store : stage.stores) add({store.buffer, store.indices});
  }
  nest.stages[host].prefetches = std::move(wanted);
}

void prefetch_next_panel(Stage& stage, const Tiling& tiling) {
  const int64_t parts = kCosts.tiles_per_prefetch;
  const Axis lanes = stage.loops[tiling.lanes.value()].axis;
  const Index part = min(stage.loops[tiling.tiers.value()].axis / tiling.height, parts - 1);
  for (auto [weights, terms] : reads_of(stage)) {
    const Buffer& buffer = weights.buffer;
    if (terms.empty() || !buffer.node()->padded) continue;
    weights.indices.back() = 0;
    lang::Substitution first_step;
    for (const Axis& axis : terms) first_step.bind(axis, 0);
    const Index start = first_step(weights.address());
    const Index panel = lang::product(extents_of(terms)) * buffer.shape().back();
    const std::vector<Index>& strides = buffer.node()->strides;
    std::vector<Index> ahead(strides.size());
    ahead.at(std::ranges::find(strides, 1) - strides.begin()) =
        lang::Substitution().bind(lanes, lanes + tiling.columns())(start) + part * (panel / parts) +
        (weights.address() - start) / parts;
    stage.prefetches.push_back({buffer, std::move(ahead)});
  }
}

void prefetch_ahead(Stage& stage, const Index& lead, const Index& distance) {
  lang::Substitution ahead;
  ahead.bind(lead, distance);
  const auto add = [&](const lang::Load& element) {
    // There is no stride if a position that data decides would have to be read that far ahead.
    if (lang::stride_along(element.address(), lead).value_or(0) != 0)
      stage.prefetches.push_back({element.buffer, ahead(element.indices)});
  };
  for (const lang::Read& read : reads_of(stage)) {
    if (read.around.empty()) add(read.load);
  }
  for (const lang::Store& store : stage.stores) add({store.buffer, store.indices});
  stage.substitute(lang::Substitution().bind(lead, 0));
}

}  // namespace cinter::hlir
