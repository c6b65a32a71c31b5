// The commands that reshape and annotate loops.
#include "lang/commands/definitions.h"
#include "lang/isl/dependences.h"
#include "lang/loops/loop_ir.h"
#include "runtime/machine/target.h"

namespace cinter::lang {
namespace {

/// Limits that keep a schedule from asking LLVM for unbounded code.
constexpr int64_t kMaxUnroll = 64;
constexpr int64_t kMaxTileTiers = 32;

/// One command's work on a copy of the definitions, so that a refusal changes nothing.
class Edit {
 public:
  Edit(Definitions& target, Buffer buffer)
      : target_(target), copy_(target), buffer_(std::move(buffer)), at_(copy_.stage_of(buffer_)) {}

  Stage& stage() { return copy_.nest.stages[at_]; }

  /// Finds a loop that no command has annotated.
  size_t depth_of(const Axis& handle) {
    const Reduction* reduction = whole_reduction(stage());
    if (reduction != nullptr && contains(reduction->axes, handle)) expose_reduction(*reduction);
    const size_t depth = copy_.depth_of(at_, handle);
    if (stage().loops[depth].kind != LoopKind::serial) {
      refuse(buffer_, "loop {} is already parallel, unrolled or in vector registers", handle);
    }
    return depth;
  }

  /// The stages that share this stage's loop at `depth`.
  std::span<Stage> sharing(size_t depth) {
    auto& stages = copy_.nest.stages;
    size_t first = at_;
    size_t end = at_ + 1;
    while (first > 0 && shared_loops(stages, first - 1, at_) > depth) --first;
    while (end < stages.size() && shared_loops(stages, at_, end) > depth) ++end;
    return std::span(stages).subspan(first, end - first);
  }

  /// The stages that share the loops from `outer` to `inner`, which must be the same throughout.
  std::span<Stage> sharing(size_t outer, size_t inner) {
    if (sharing(outer).size() != sharing(inner).size()) {
      refuse(buffer_, "loop {} holds other stages than loop {}", stage().loops[outer].handle,
             stage().loops[inner].handle);
    }
    return sharing(outer);
  }

  std::optional<std::string> obstacle_to_parallel(size_t depth) {
    auto dependence = carried_dependence(copy_.nest, at_, depth);
    if (!dependence && stage().loops[depth].is_time) return "the steps of a scan reuse storage";
    return dependence;
  }

  void require_independent(size_t depth, std::string_view how) {
    const auto obstacle = obstacle_to_parallel(depth);
    if (!obstacle) return;
    std::vector<Index> free;
    for (size_t d = 0; d < stage().loops.size(); ++d) {
      if (!obstacle_to_parallel(d)) free.push_back(stage().loops[d].handle);
    }
    refuse(buffer_, "cannot run loop {} {}: {}; loops that can: {}", stage().loops[depth].handle,
           how, *obstacle, free.empty() ? "none" : join(free));
  }

  void make_tile_side(size_t depth, size_t from_inside, LoopKind kind) {
    const Loop& loop = stage().loops[depth];
    if (depth + from_inside + 1 != stage().loops.size() || sharing(depth).size() > 1) {
      refuse(buffer_, "loop {} must be innermost, with no other stage in it", loop.handle);
    }
    require_independent(depth, "in vector registers");
    stage().loops[depth].kind = kind;
    stage().vector_reductions = false;
  }

  void require_legal_order(size_t depth) {
    if (const auto dependence = reversed_dependence(copy_.nest, at_, depth)) {
      refuse(buffer_, "that order would reverse a dependence: {}", *dependence);
    }
    const std::vector<Loop>& loops = stage().loops;
    for (size_t d = depth; d < loops.size(); ++d) {
      for (const Loop& inner : std::span(loops).subspan(d + 1)) {
        if (mentions(loops[d].axis.extent(), inner.axis)) {
          refuse(buffer_, "the extent of {} depends on {}", loops[d].handle, inner.handle);
        }
        if (inner.is_time && !loops[d].is_time) require_independent(d, "around a scan");
      }
      if (loops[d].kind == LoopKind::parallel) require_independent(d, "in parallel");
      if (loops[d].in_tile()) require_independent(d, "in vector registers");
    }
  }

  void commit() { target_ = std::move(copy_); }

 private:
  /// Turns `out = reduce(...)` into one stage that clears `out` and one that accumulates.
  void expose_reduction(Reduction reduction) {
    if (!stage().loops.empty() && stage().loops.back().in_tile())
      refuse(buffer_, "schedule the reduction's loops before vectorize or tensorize");
    size_t shared = 0;
    while (shared < stage().loops.size() &&
           (sharing(shared).size() > 1 || stage().loops[shared].is_time))
      ++shared;
    Stage clear = stage();
    clear.stores[0].value = Expr(identity_of(reduction.combine, buffer_.dtype()));
    unshare_loops(clear, shared);
    Stage& update = stage();
    const size_t first = update.loops.size();
    update.stores[0].value = Expr(operands_of(update.stores[0].value)[0]);
    update.combine = reduction.combine;
    update.order = as_indices(reduction.axes);
    append(update.loops, loops_over(reduction.axes));
    unshare_loops(update, first);
    auto& stages = copy_.nest.stages;
    stages.insert(stages.begin() + static_cast<ptrdiff_t>(at_++), std::move(clear));
  }

  Definitions& target_;
  Definitions copy_;
  Buffer buffer_;
  size_t at_;
};

void replace_loops(Stage& stage, size_t depth, size_t count, const std::vector<Loop>& with) {
  const auto first = stage.loops.begin() + static_cast<ptrdiff_t>(depth);
  stage.loops.insert(stage.loops.erase(first, first + static_cast<ptrdiff_t>(count)), with.begin(),
                     with.end());
}

}  // namespace

Schedule::Schedule(const Function& function, std::vector<Buffer> outputs)
    : Schedule(*function.definitions_) {
  for (const Buffer& output : outputs) {
    definitions_->stage_of(output);
    if (output.node()->window != 0) refuse(output, "only its scan can see it");
    if (std::ranges::count(outputs, output.name(), &Buffer::name) > 1)
      refuse(output, "two outputs have that name");
  }
  definitions_->outputs = std::move(outputs);
  definitions_->plain = definitions_->nest.stages;
}

Schedule::Schedule(Definitions definitions)
    : definitions_(std::make_unique<Definitions>(std::move(definitions))) {}
Schedule::Schedule(const Schedule& other) : Schedule(*other.definitions_) {}
Schedule::~Schedule() = default;

Schedule& Schedule::operator=(const Schedule& other) {
  if (this != &other) *definitions_ = *other.definitions_;
  return *this;
}

std::vector<Axis> Schedule::loops(const Buffer& stage) const {
  const Stage& found = definitions_->nest.stages[definitions_->stage_of(stage)];
  auto axes = transformed(found.loops, [](const Loop& loop) {
    Axis axis = loop.axis;
    static_cast<Index&>(axis) = loop.handle;
    return axis;
  });
  if (const Reduction* reduction = whole_reduction(found)) append(axes, reduction->axes);
  return axes;
}

std::pair<Axis, Axis> Schedule::split(const Buffer& stage, const Axis& loop, int64_t factor) {
  if (factor < 1 || factor > INT32_MAX) refuse(stage, "cannot split {} by {}", loop, factor);
  Edit edit(*definitions_, stage);
  const size_t depth = edit.depth_of(loop);
  const Loop whole = edit.stage().loops[depth];
  const Index& extent = whole.axis.extent();
  const Axis outer(loop.str() + ".outer", ceil_div(extent, factor));
  const Axis inner(loop.str() + ".inner", factor);
  Substitution parts;
  parts.bind(whole.axis, outer * factor + inner);
  for (Stage& each : edit.sharing(depth)) {
    replace_loops(
        each, depth, 1,
        {{.axis = outer, .is_time = whole.is_time}, {.axis = inner, .is_time = whole.is_time}});
    each.guards.push_back(extent - 1 - whole.axis);
    each.substitute(parts);
  }
  edit.commit();
  return {outer, inner};
}

std::array<Axis, 4> Schedule::tile(const Buffer& stage, const Axis& x, const Axis& y,
                                   int64_t x_factor, int64_t y_factor) {
  Schedule tiled = *this;
  const auto [xo, xi] = tiled.split(stage, x, x_factor);
  const auto [yo, yi] = tiled.split(stage, y, y_factor);
  tiled.reorder(stage, {xo, yo, xi, yi});
  *this = tiled;
  return {xo, yo, xi, yi};
}

Axis Schedule::fuse(const Buffer& stage, const Axis& outer, const Axis& inner) {
  Edit edit(*definitions_, stage);
  const size_t depth = edit.depth_of(outer);
  if (edit.depth_of(inner) != depth + 1) refuse(stage, "{} is not right inside {}", inner, outer);
  const Loop a = edit.stage().loops[depth];
  const Loop b = edit.stage().loops[depth + 1];
  const Index& count = b.axis.extent();
  if (mentions(count, a.axis)) refuse(stage, "the extent of {} depends on {}", inner, outer);
  Axis fused(outer.str() + "." + inner.str(), a.axis.extent() * count);
  Substitution parts;
  parts.bind(a.axis, fused / count).bind(b.axis, fused % count);
  for (Stage& each : edit.sharing(depth, depth + 1)) {
    replace_loops(each, depth, 2, {{.axis = fused, .is_time = a.is_time || b.is_time}});
    each.substitute(parts);
  }
  edit.commit();
  return fused;
}

void Schedule::reorder(const Buffer& stage, const std::vector<Axis>& order) {
  if (order.empty()) return;
  Edit edit(*definitions_, stage);
  const auto from = transformed(order, [&](const Axis& loop) { return edit.depth_of(loop); });
  std::vector<size_t> to = from;
  std::ranges::sort(to);
  if (std::ranges::adjacent_find(to) != to.end()) refuse(stage, "reorder names a loop twice");
  for (Stage& each : edit.sharing(to.front(), to.back())) {
    const std::vector<Loop> before = each.loops;
    for (size_t n = 0; n < from.size(); ++n) each.loops[to[n]] = before[from[n]];
  }
  if (from != to) edit.require_legal_order(to.front());
  edit.commit();
}

void Schedule::parallel(const Buffer& stage, const Axis& loop) {
  Edit edit(*definitions_, stage);
  const size_t depth = edit.depth_of(loop);
  edit.require_independent(depth, "in parallel");
  for (Stage& each : edit.sharing(depth)) each.loops[depth].kind = LoopKind::parallel;
  edit.commit();
}

void Schedule::unroll(const Buffer& stage, const Axis& loop) {
  Edit edit(*definitions_, stage);
  const size_t depth = edit.depth_of(loop);
  for (Stage& each : edit.sharing(depth)) {
    each.loops[depth].kind = LoopKind::unrolled;
    Index copies = 1;
    for (const Loop& other : each.loops) {
      if (other.kind == LoopKind::unrolled) copies = copies * other.axis.extent();
    }
    if (copies.constant().value_or(kMaxUnroll + 1) > kMaxUnroll) {
      refuse(stage, "unrolling {} makes {} copies, not a constant up to {}", loop, copies,
             kMaxUnroll);
    }
  }
  edit.commit();
}

void Schedule::vectorize(const Buffer& stage, const Axis& loop) {
  Edit edit(*definitions_, stage);
  bool ends_reduction = false;
  for_each_node(edit.stage().expressions(), [&](const Expr& expr, std::span<const Axis>) {
    const auto* reduction = as<Reduction>(expr);
    ends_reduction = ends_reduction || (reduction != nullptr && reduction->axes.back() == loop);
  });
  if (!ends_reduction) {
    edit.make_tile_side(edit.depth_of(loop), 0, LoopKind::vector);
  } else if (!edit.stage().loops.empty() && edit.stage().loops.back().in_tile()) {
    refuse(stage, "the vector lanes are taken by loop {}", edit.stage().loops.back().handle);
  } else {
    edit.stage().vector_reductions = true;
  }
  edit.commit();
}

void Schedule::tensorize(const Buffer& stage, const Axis& tiers, const Axis& columns) {
  Edit edit(*definitions_, stage);
  const size_t depth = edit.depth_of(tiers);
  const Index extent = edit.stage().loops[depth].axis.extent();
  if (extent.constant().value_or(kMaxTileTiers + 1) > kMaxTileTiers) {
    refuse(stage, "a tile has a constant number of tiers up to {}, not {}", kMaxTileTiers, extent);
  }
  edit.make_tile_side(edit.depth_of(columns), 0, LoopKind::vector);
  edit.make_tile_side(depth, 1, LoopKind::tiers);
  edit.commit();
}

std::string Schedule::str() const {
  const int vector_bytes = runtime::Target::of({}).vector_bytes();
  return generate_loops(definitions_->name, PreparedNest(definitions_->nest), vector_bytes).str();
}

}  // namespace cinter::lang
