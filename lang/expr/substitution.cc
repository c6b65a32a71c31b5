#include "lang/expr/expr.h"

namespace cinter::lang {

Substitution& Substitution::bind(const Index& symbol, Index value) {
  values_.insert_or_assign(id_of(symbol), std::move(value));
  done_.clear();
  return *this;
}

bool Substitution::affects(const SymbolIds& symbols) const {
  return rewrite_ ||
         std::ranges::any_of(symbols, [&](SymbolId id) { return values_.contains(id); });
}

Index Substitution::operator()(const Index& index) {
  return replace_atoms(index, [&](const Atom& atom) -> std::optional<Index> {
    if (!affects(atom->symbols)) return std::nullopt;
    if (atom->data) {
      const Expr data = (*this)(Expr(atom->data));
      return data.node() == atom->data ? std::nullopt : std::optional(as_index(data, atom->limit));
    }
    const auto found = values_.find(atom->id);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  });
}

std::vector<Index> Substitution::operator()(std::span<const Index> indices) {
  return transformed(indices, [&](const Index& index) { return (*this)(index); });
}

Expr Substitution::operator()(const Expr& expr) {
  if (!affects(expr.node()->symbols)) return expr;
  if (const auto found = done_.find(expr.node()); found != done_.end()) return found->second;
  return done_.emplace(expr.node(), rebuild(expr)).first->second;
}

Expr Substitution::rebuild(const Expr& expr) {
  auto operands = transformed(operands_of(expr), [&](const Expr& x) { return (*this)(x); });
  const std::vector<Index> indices = (*this)(indices_in(expr));
  if (const auto* load = as<Load>(expr); load != nullptr && rewrite_) {
    if (auto replacement = rewrite_({load->buffer, indices})) return *replacement;
  }
  const auto same_node = [](const Expr& a, const Expr& b) { return a.node() == b.node(); };
  if (indices == indices_in(expr) && std::ranges::equal(operands, operands_of(expr), same_node))
    return expr;
  return std::visit(
      Overloaded{[&](const Scalar&) { return expr; },
                 [&](const Index&) { return Expr(indices[0]); },
                 [&](const Load& load) { return load.buffer.at(indices); },
                 [&](ScalarOp op) { return apply(op, std::move(operands), expr.dtype()); },
                 [&](const Reduction& reduction) {
                   std::vector<Axis> axes = reduction.axes;
                   for (size_t i = 0; i < axes.size(); ++i)
                     axes[i] = axes[i].with_extent(indices[i]);
                   return reduce(reduction.combine, std::move(axes), operands[0]);
                 },
                 [&](const Check& bounds) {
                   return check(operands[0], {indices[0], indices[1], bounds.message});
                 }},
      expr.node()->what);
}

}  // namespace cinter::lang
