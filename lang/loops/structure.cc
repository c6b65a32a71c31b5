#include "lang/loops/structure.h"

#include <bit>

namespace cinter::lang {

int64_t Structures::number(const PreparedNest& nest) {
  parameters_ = nest.parameters;
  symbols_.clear();
  nodes_.clear();
  // The loops are simplified with a size's limit, so they serve no size with another.
  const auto limit = [&](const Index& size) { return atom_of(size)->limit.value_or(-1); };
  const std::vector<Index>& sizes = nest.parameters.sizes;
  return list(
      {std::ssize(parameters_.buffers), of(sizes), of(transformed(sizes, limit)), of(nest.stages)});
}

int64_t Structures::list(std::vector<int64_t> parts) {
  return lists_.try_emplace(std::move(parts), std::ssize(lists_)).first->second;
}

/// Terms that read memory are ordered by hashes of names, which must not show here.
int64_t Structures::unordered(std::vector<int64_t> parts) {
  std::ranges::sort(parts);
  return list(std::move(parts));
}

int64_t Structures::of(const Stage& stage) {
  const auto let = [&](const Let& x) { return list({of(x.symbol), of(x.value)}); };
  const auto loop = [&](const Loop& x) {
    return list({static_cast<int>(x.kind), of(x.axis), list(transformed(x.lets, let)),
                 of(x.enters.value_or(0))});
  };
  const auto store = [&](const Store& x) {
    return list({of(Load{x.buffer, x.indices}), of(x.value)});
  };
  return list({list(transformed(stage.loops, loop)), of(stage.guards), of(stage.order),
               stage.combine ? static_cast<int>(*stage.combine) : -1, stage.vector_reductions,
               of(stage.prefetches), list(transformed(stage.stores, store))});
}

int64_t Structures::of(const Axis& axis) { return list({of(atom_of(axis)), of(axis.extent())}); }

int64_t Structures::of(const Index& index) {
  const auto term = [&](const Term& each) {
    return list({each.coefficient,
                 unordered(transformed(each.factors, [&](const Atom& atom) { return of(atom); }))});
  };
  return list({offset_of(index), unordered(transformed(terms_of(index), term))});
}

int64_t Structures::of(const Atom& atom) {
  const int kind = static_cast<int>(atom->kind);
  if (atom->data) return list({kind, of(Expr(atom->data)), of(atom->limit.value_or(-1))});
  if (atom->kind != AtomNode::Kind::symbol) return list({kind, of(atom->a), of(atom->b)});
  return list({kind, symbols_.try_emplace(atom->id, std::ssize(symbols_)).first->second});
}

int64_t Structures::of(const Load& element) {
  const int64_t number =
      std::ranges::find(parameters_.buffers, element.buffer) - parameters_.buffers.begin();
  return list({number, static_cast<int>(element.buffer.dtype()), element.buffer.node()->padded,
               element.buffer.node()->small_pairs,
               of(element.address() - parameters_.origins.at(number))});
}

int64_t Structures::of(const Expr& expr) {
  if (const auto found = nodes_.find(expr.node()); found != nodes_.end()) return found->second;
  const int64_t own = std::visit(
      Overloaded{
          [&](const Scalar& x) { return list({std::bit_cast<int64_t>(x.real()), x.integer()}); },
          [&](ScalarOp op) { return static_cast<int64_t>(op); },
          [&](const Reduction& x) { return list({static_cast<int>(x.combine), of(x.axes)}); },
          [&](const Check& x) {
            return list({of(x.low), of(x.high), list({x.message.begin(), x.message.end()})});
          },
          [&](const auto& index_or_load) { return of(index_or_load); }},
      expr.node()->what);
  const auto kind = static_cast<int64_t>(expr.node()->what.index());
  const int64_t number = list({kind, own, static_cast<int>(expr.dtype()), of(operands_of(expr))});
  return nodes_[expr.node()] = number;
}

}  // namespace cinter::lang
