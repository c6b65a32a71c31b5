// The commands that decide where a stage is computed and stored.
#include "lang/commands/definitions.h"

namespace cinter::lang {
namespace {

/// The stage of `buffer`, which must still be one plain nest over the buffer's own dims.
size_t unscheduled_stage(const Definitions& definitions, const Buffer& buffer) {
  const auto& stages = definitions.nest.stages;
  const size_t s = definitions.stage_of(buffer);
  const Stage& stage = stages[s];
  const bool plain = stage.stores.size() == 1 && stage.order.empty() &&
                     stage.stores[0].indices == stage.point() && buffer.node()->window == 0 &&
                     stage.writes(buffer) && std::ranges::all_of(stage.loops, [](const Loop& loop) {
                       return loop.kind == LoopKind::serial;
                     });
  if (!plain || (s > 0 && shared_loops(stages, s - 1, s) > 0))
    refuse(buffer, "this command needs a stage outside scans whose loops are not yet scheduled");
  return s;
}

void require_inner(const Definitions& definitions, const Buffer& buffer) {
  if (contains(definitions.outputs, buffer)) refuse(buffer, "an output must be stored whole");
}

Expr value_at(const Stage& stage, const std::vector<Index>& indices) {
  Substitution at;
  for (size_t d = 0; d < indices.size(); ++d) at.bind(stage.loops[d].axis, indices[d]);
  return at(stage.stores[0].value);
}

void redirect_reads(std::span<Stage> stages, const Buffer& from,
                    const std::function<Expr(const std::vector<Index>&)>& to) {
  Substitution redirect([&](const Load& load) {
    return load.buffer == from ? std::optional(to(load.indices)) : std::nullopt;
  });
  for (Stage& stage : stages) stage.substitute(redirect);
}

void insert(std::vector<Stage>& stages, size_t position, Stage stage) {
  stages.insert(stages.begin() + static_cast<ptrdiff_t>(position), std::move(stage));
}

/// The part of one dim that an iteration reads.
struct Window {
  Index first, extent;
};

Window window_of(const std::vector<Read>& reads, size_t dim, std::span<const Loop> outer,
                 const std::vector<Index>& inner) {
  const Dim& size = reads[0].load.buffer.shape()[dim];
  std::optional<Interval> all;
  for (const Read& read : reads) {
    const auto bounds = bounds_of(read.load.indices[dim], [&](const Atom& atom) {
      return atom->data || contains(inner, index_of(atom)) || contains(read.around, index_of(atom));
    });
    if (!bounds) return {0, size};
    all = all ? Interval{min(all->low, bounds->low), max(all->high, bounds->high)} : bounds;
  }
  const Index extent = all.value().high - all.value().low + 1;
  const bool moves =
      std::ranges::any_of(outer, [&](const Loop& loop) { return mentions(extent, loop.axis); });
  if (moves || !provably_nonnegative(extent) || provably_nonnegative(extent - size))
    return {0, size};
  return {all.value().low, extent};
}

}  // namespace

void Schedule::compute_at(const Buffer& producer, const Buffer& consumer, const Axis& loop) {
  Definitions& d = *definitions_;
  std::vector<Stage> stages = d.nest.stages;
  require_inner(d, producer);
  const size_t from = unscheduled_stage(d, producer);
  const size_t host = d.stage_of(consumer);
  const size_t depth = d.depth_of(host, loop);
  const auto outer = std::span(d.nest.stages[host].loops).first(depth + 1);
  if (outer.back().in_tile()) refuse(producer, "loop {} runs in vector registers", loop);

  std::vector<Read> wanted;
  std::vector<Index> inner;
  size_t first = host;
  for (size_t s = 0; s < stages.size(); ++s) {
    const bool inside = shared_loops(stages, s, host) > depth;
    if (inside) first = std::min(first, s);
    for (Read& read : reads_of(stages[s])) {
      if (read.load.buffer != producer) continue;
      if (!inside) refuse(producer, "{} reads it outside loop {}", stages[s].name(), loop);
      for (const Loop& each : std::span(stages[s].loops).subspan(depth + 1))
        inner.push_back(each.axis);
      wanted.push_back(std::move(read));
    }
  }
  if (wanted.empty()) refuse(producer, "nothing in loop {} reads it", loop);

  Stage placed{.loops = {outer.begin(), outer.end()}, .stores = {}};
  placed.vector_reductions = stages[from].vector_reductions;
  for (const Index& guard : stages[host].guards) {
    const auto inside = [&](const Loop& each) { return mentions(guard, each.axis); };
    if (std::ranges::none_of(std::span(stages[host].loops).subspan(depth + 1), inside))
      placed.guards.push_back(guard);
  }
  std::vector<Index> origin, subscripts, point;
  Shape shape;
  for (size_t dim = 0; dim < producer.shape().size(); ++dim) {
    const Window window = window_of(wanted, dim, outer, inner);
    const Loop& old = stages[from].loops[dim];
    const Axis axis(old.axis.str(), window.extent);
    if (window.extent != 1) placed.loops.push_back({axis, old.handle});
    origin.push_back(window.first);
    shape.push_back(window.extent);
    subscripts.push_back(window.extent == 1 ? Index(0) : Index(axis));
    point.push_back(window.first + subscripts.back());
    append(placed.guards, std::array{point.back(), producer.shape()[dim] - 1 - point.back()});
  }
  std::erase_if(placed.guards, provably_nonnegative);

  const Buffer local = make_buffer(producer.name(), producer.dtype(), shape);
  placed.stores = {{local, subscripts, value_at(stages[from], point)}};
  redirect_reads(stages, producer, [&](std::vector<Index> indices) {
    for (size_t dim = 0; dim < indices.size(); ++dim) indices[dim] = indices[dim] - origin[dim];
    return local.at(indices);
  });
  insert(stages, first, std::move(placed));
  stages.erase(stages.begin() + static_cast<ptrdiff_t>(from));
  d.nest.stages = std::move(stages);
  d.nest.locals.push_back(local);
  d.windows.emplace_back(producer, local);
}

void Schedule::compute_inline(const Buffer& producer) {
  require_inner(*definitions_, producer);
  std::vector<Stage> stages = definitions_->nest.stages;
  const size_t s = unscheduled_stage(*definitions_, producer);
  const Stage inlined = stages[s];
  stages.erase(stages.begin() + static_cast<ptrdiff_t>(s));
  redirect_reads(stages, producer,
                 [&](const std::vector<Index>& indices) { return value_at(inlined, indices); });
  for (const Stage& reader : stages) {
    if (const auto axis = axis_inside_itself(reader))
      refuse(producer, "it reduces over {}, and so does {}; give them an axis each", *axis,
             reader.name());
  }
  definitions_->nest.stages = std::move(stages);
}

Buffer Schedule::cache_read(const Buffer& stage, const Buffer& source) {
  Definitions& d = *definitions_;
  std::vector<Stage>& stages = d.nest.stages;
  const size_t reader = d.stage_of(stage);
  if (!reads(stages[reader], source) || source.node()->window != 0) {
    refuse(stage, "it does not read {} from outside its loops", source.name());
  }
  size_t first = reader;
  while (first > 0 && shared_loops(stages, first - 1, reader) > 0) --first;
  Buffer copy = make_buffer(source.name() + ".cache", source.dtype(), source.shape());
  redirect_reads(std::span(stages).subspan(reader, 1), source,
                 [&](const std::vector<Index>& indices) { return copy.at(indices); });
  const std::vector<Axis> axes = axes_over(source.shape());
  insert(stages, first, pointwise_stage(copy, axes, source.at(as_indices(axes))));
  return copy;
}

Buffer Schedule::cache_write(const Buffer& stage) {
  std::vector<Stage>& stages = definitions_->nest.stages;
  const size_t s = unscheduled_stage(*definitions_, stage);
  Buffer cache = make_buffer(stage.name() + ".cache", stage.dtype(), stage.shape());
  Stage work = stages[s];
  work.stores[0].buffer = cache;
  unshare_loops(work, 0);
  stages[s].stores[0].value = cache.at(stages[s].stores[0].indices);
  insert(stages, s, std::move(work));
  return cache;
}

Buffer Schedule::rfactor(const Buffer& stage, const Axis& axis, int64_t factor) {
  std::vector<Stage>& stages = definitions_->nest.stages;
  const size_t s = unscheduled_stage(*definitions_, stage);
  const Reduction* found = whole_reduction(stages[s]);
  if (found == nullptr || !contains(found->axes, axis))
    refuse(stage, "it does not reduce over {}", axis);
  if (factor < 1 || factor > INT32_MAX)
    refuse(stage, "cannot cut {} into chunks of {}", axis, factor);
  Reduction reduction = *found;
  const Index extent = std::ranges::find(reduction.axes, axis)->extent();
  if (upper_bound(extent) != extent) refuse(stage, "the extent of {} is not fixed", axis);

  const Axis chunk(axis.str() + ".chunk", ceil_div(extent, factor));
  const Axis within(axis.str(), min(factor, extent - chunk * factor));
  Substitution position;
  position.bind(axis, chunk * factor + within);
  for (Axis& each : reduction.axes)
    each = each == axis ? within : each.with_extent(position(each.extent()));
  Shape shape = stage.shape();
  shape.insert(shape.begin(), chunk.extent());
  Buffer partial = make_buffer(stage.name() + ".partial", stage.dtype(), shape);

  Stage work = stages[s];
  Store& store = work.stores[0];
  work.loops.insert(work.loops.begin(), Loop{chunk});
  store.indices.insert(store.indices.begin(), chunk);
  store = {partial, store.indices,
           reduce(reduction.combine, reduction.axes, position(operands_of(store.value)[0]))};
  stages[s].stores[0].value = reduce(reduction.combine, {chunk}, partial.at(store.indices));
  unshare_loops(work, 0);
  insert(stages, s, std::move(work));
  return partial;
}

}  // namespace cinter::lang
