#include "lang/isl/dependences.h"

#include <isl/version.h>

#include "lang/isl/affine.h"

namespace cinter::lang {
namespace {

/// One access to a buffer by a stage.
struct Access {
  size_t stage;
  Load element;
  std::vector<Axis> around;
  bool is_write;

  std::string str() const {
    return fmt::format("{}[{}]", element.buffer.name(), join(element.indices));
  }
};

/// Iterations of `source` that must run before those of `sink` that touch the same element.
struct Dependence {
  Access source, sink;
};

/// Whether two accesses plainly cannot meet in one iteration of the `outer` loops, as a scan's
/// previous state and its next cannot. That spares isl most of its questions.
bool are_apart(const Access& a, const Access& b, std::span<const Loop> outer) {
  for (size_t d = 0; d < a.element.indices.size(); ++d) {
    const Index& index = a.element.indices[d];
    const auto is_outer = [&](const Loop& loop) {
      return (index - loop.axis).constant().has_value();
    };
    if ((index - b.element.indices[d]).constant().value_or(0) != 0 &&
        std::ranges::any_of(outer, is_outer))
      return true;
  }
  return false;
}

std::vector<Dependence> dependences_within(const Nest& nest, size_t stage, size_t depth) {
  std::vector<Access> accesses;
  for (size_t s = 0; s < nest.stages.size(); ++s) {
    if (shared_loops(nest.stages, s, stage) <= depth) continue;
    for (const Store& store : nest.stages[s].stores) {
      accesses.push_back({s, {store.buffer, store.indices}, {}, true});
    }
    for (Read& read : reads_of(nest.stages[s])) {
      accesses.push_back({s, std::move(read.load), std::move(read.around), false});
    }
  }
  // Each iteration of the loops that its users share has its own copy of a local.
  const auto is_private = [&](const Access& a, const Access& b) {
    const Buffer& buffer = a.element.buffer;
    return a.stage != b.stage && buffer.node()->window == 0 && contains(nest.locals, buffer);
  };
  std::vector<Dependence> found;
  for (const Access& source : accesses) {
    if (!source.is_write) continue;
    for (const Access& sink : accesses) {
      if (sink.element.buffer != source.element.buffer || is_private(source, sink)) continue;
      if (are_apart(source, sink, std::span(nest.stages[stage].loops).first(depth))) continue;
      const bool rewrites =
          &sink == &source ? !nest.stages[sink.stage].order.empty() : sink.stage > source.stage;
      if (!sink.is_write || rewrites) found.push_back({source, sink});
    }
  }
  return found;
}

/// One side of a dependence in isl's notation.
struct Side {
  std::vector<std::string> conditions;
  std::vector<std::string> hidden;
  std::vector<std::optional<std::string>> subscripts, order;

  Side(const Stage& stage, const Access& access, char letter, AffineWriter& writer) {
    const auto add_dimension = [&](const Axis& axis, const std::string& name) {
      const auto extent = writer.write(axis.extent());
      writer.declare(axis, name);
      conditions.push_back(extent ? fmt::format("0 <= {} < {}", name, *extent) : "0 <= " + name);
    };
    for (size_t d = 0; d < stage.loops.size(); ++d) {
      add_dimension(stage.loops[d].axis, fmt::format("{}{}", letter, d));
    }
    for (const Axis& axis : access.around) {
      hidden.push_back(fmt::format("{}r{}", letter, hidden.size()));
      add_dimension(axis, hidden.back());
    }
    const auto write = [&](const Index& index) { return writer.write(index); };
    for (const auto& guard : transformed(stage.guards, write)) {
      if (guard) conditions.push_back(*guard + " >= 0");
    }
    subscripts = transformed(access.element.indices, write);
    order = transformed(stage.order, write);
  }
};

/// The text has no names, so the gates of a cell, and the layers of a model, ask the same
/// questions.
bool is_empty(const std::string& relation) {
  constexpr size_t kMaxAnswers = 1024;
  thread_local std::unordered_map<std::string, bool> answers;
  if (const auto known = answers.find(relation); known != answers.end()) return known->second;
  if (answers.size() >= kMaxAnswers) answers.clear();
  const bool empty = isl::map(isl_context(), relation).is_empty();
  return answers[relation] = empty;
}

/// Whether some pair of dependent iterations, `a` before `b`, meets `condition`.
bool occurs(const Nest& nest, const Dependence& dependence, const std::string& condition) {
  const Stage& from = nest.stages[dependence.source.stage];
  const Stage& to = nest.stages[dependence.sink.stage];
  AffineWriter writer;
  const Side a(from, dependence.source, 'a', writer);
  const Side b(to, dependence.sink, 'b', writer);
  std::vector<std::string> conditions = a.conditions;
  append(conditions, b.conditions);
  for (size_t d = 0; d < a.subscripts.size(); ++d) {
    if (const auto &x = a.subscripts[d], &y = b.subscripts[d]; x && y)
      conditions.push_back(*x + " = " + *y);
  }
  if (&from == &to && dependence.sink.is_write) {
    std::string earlier = "false";
    for (size_t d = a.order.size(); d-- > 0;) {
      const auto &x = a.order[d], &y = b.order[d];
      earlier =
          x && y ? fmt::format("({0} < {1} or ({0} = {1} and {2}))", *x, *y, earlier) : "true";
    }
    conditions.push_back(earlier);
    // A loop that neither moves the element nor orders the updates has its own copy of a local.
    for (size_t d = 0; d < to.loops.size(); ++d) {
      const Axis& axis = to.loops[d].axis;
      if (!mentions(to.order, axis) && !mentions(dependence.sink.element.indices, axis))
        conditions.push_back(fmt::format("a{0} = b{0}", d));
    }
  }
  std::string body = conjunction(conditions);
  if (!b.hidden.empty()) body = fmt::format("exists ({}: {})", join(b.hidden), body);
  try {
    return !is_empty(fmt::format("{}{{ {} -> {} : {} and ({}) }}", writer.prefix(),
                                 tuple(0, 'a', from.loops.size()), tuple(1, 'b', to.loops.size()),
                                 body, condition));
  } catch (const isl::exception& error) {
    fail<ScheduleError>("isl cannot analyse {}: {}", to.name(), cause_of(error));
  }
}

std::string describe(const Nest& nest, const Dependence& dependence) {
  const auto& [source, sink] = dependence;
  if (sink.is_write) return fmt::format("{} is updated in order", sink);
  const Store& store = nest.stages[sink.stage].stores.front();
  return fmt::format("{}[{}] reads {}", store.buffer.name(), join(store.indices), sink);
}

}  // namespace

std::optional<std::string> reversed_dependence(const Nest& nest, size_t stage, size_t depth) {
  for (const Dependence& dependence : dependences_within(nest, stage, depth)) {
    const size_t from = dependence.source.stage;
    const size_t to = dependence.sink.stage;
    std::string later = from > to ? "true" : "false";
    for (size_t d = shared_loops(nest.stages, from, to); d-- > 0;) {
      later = fmt::format("(a{0} > b{0} or (a{0} = b{0} and {1}))", d, later);
    }
    if (occurs(nest, dependence, later)) return describe(nest, dependence);
  }
  return std::nullopt;
}

std::optional<std::string> carried_dependence(const Nest& nest, size_t stage, size_t depth) {
  std::string crosses = fmt::format("a{0} != b{0}", depth);
  for (size_t d = 0; d < depth; ++d) crosses += fmt::format(" and a{0} = b{0}", d);
  for (const Dependence& dependence : dependences_within(nest, stage, depth)) {
    if (occurs(nest, dependence, crosses)) return describe(nest, dependence);
  }
  return std::nullopt;
}

std::string isl_version_in_use() { return isl_version(); }

}  // namespace cinter::lang
