// PyTorch exports `cache[0][:, :2] = x` as: take the part, update it, put it back. Each level
// copies all that it has, although only the innermost updates change anything.
#include "hlir/graph/rewrite.h"
#include "hlir/ops/shape.h"
#include "hlir/passes/simplify.h"

namespace cinter::hlir {
namespace {

/// A scatter that overwrites places which are known now.
const Scatter* as_plain_update(const Value& x) {
  const auto* op = as<Scatter>(x);
  return op != nullptr && op->unique && !op->combine && x.node()->operands.size() == 2 ? op
                                                                                       : nullptr;
}

bool are_apart(const IndexMap& a, const IndexMap& b) {
  const auto range_of = [](const Index& subscript) {
    return lang::bounds_of(subscript, [](const lang::Atom& atom) {
      return atom->kind == lang::AtomNode::Kind::symbol &&
             kind_of(atom->id) == lang::SymbolKind::coordinate;
    });
  };
  for (size_t d = 0; d < a.indices.size(); ++d) {
    const auto x = range_of(a.indices[d]), y = range_of(b.indices[d]);
    if (x && y && (lang::provably_less(x->high, y->low) || lang::provably_less(y->high, x->low)))
      return true;
  }
  return false;
}

struct Part {
  Value whole;
  IndexMap map;
  bool operator==(const Part&) const = default;
};

/// The same elements as a part of an input, if no update on the way has touched them. Reading any
/// other value so late would keep it from being updated in place.
std::optional<Part> untouched(Part part) {
  constexpr int kMaxSteps = 64;
  for (int step = 0; step < kMaxSteps && !is_intricate(part.map.indices); ++step) {
    if (as<Input>(part.whole) != nullptr) return part;
    if (const auto* view = as<Reindex>(part.whole)) {
      part.map.indices = view->map.apply(part.map.indices);
    } else if (const auto* update = as_plain_update(part.whole);
               update == nullptr || !are_apart(update->map, part.map)) {
      break;
    }
    part.whole = Value(operand(part.whole, 0));
  }
  return std::nullopt;
}

/// If `view` only adds or drops dims of 1: where `map` would put each element of its operand.
std::optional<IndexMap> through(const Value& view, const IndexMap& map) {
  const auto real_dims = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  const Shape& inner = operand(view, 0).shape();
  if (!keeps_order(view) || real_dims(inner) != real_dims(view.shape())) return std::nullopt;
  return IndexMap(inner, [&](Indices at) {
    std::erase(at, 0);
    auto next = at.begin();
    return map.apply(
        transformed(view.shape(), [&](const Dim& dim) { return dim == 1 ? Index(0) : *next++; }));
  });
}

/// `target.whole` with `part` in the place of `target.map`, if that only takes the updates in
/// `part`.
Value with_updates_of(Value part, Part target) {
  if (as<Reindex>(part) != nullptr && as_plain_update(operand(part, 0)) != nullptr) {
    const auto inner = through(part, target.map);
    if (!inner) return {};
    target.map = *inner;
    part = Value(operand(part, 0));
  }
  Values updates;
  for (; as_plain_update(part) != nullptr; part = Value(operand(part, 0))) updates.push_back(part);
  const auto before = untouched(target);
  if (!before || before != untouched({part, IndexMap(part.shape(), std::identity())})) return {};
  for (auto update = updates.rbegin(); update != updates.rend(); ++update) {
    IndexMap map = as<Scatter>(*update)->map;
    map.indices = target.map.apply(map.indices);
    target.whole = make(Scatter{map, std::nullopt, true}, {target.whole, operand(*update, 1)});
  }
  return target.whole;
}

Values shorten(const NodePtr& node) {
  const Value x(node);
  if (const auto* view = as<Reindex>(x); view != nullptr && as_plain_update(operand(x, 0))) {
    if (const auto part = untouched({operand(x, 0), view->map}))
      return {make(Reindex{part->map}, {part->whole})};
  } else if (const auto* update = as_plain_update(x)) {
    if (const Value direct = with_updates_of(operand(x, 1), {operand(x, 0), update->map}))
      return {direct};
  }
  return {};
}

}  // namespace

Graph update_inputs_directly(Graph graph) { return rewrite(std::move(graph), shorten); }

}  // namespace cinter::hlir
