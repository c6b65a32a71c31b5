#include "lang/isl/affine.h"

#include <isl/options.h>

namespace cinter::lang {

static thread_local const std::shared_ptr<isl_ctx> context(isl_ctx_alloc(), isl_ctx_free);

isl::ctx isl_context() {
  isl_options_set_on_error(context.get(), ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(context.get(), isl_budget);
  isl_ctx_reset_operations(context.get());
  isl_ctx_reset_error(context.get());
  return context.get();
}

std::string cause_of(const isl::exception& error) {
  const std::shared_ptr<isl_val> one_more(isl_val_zero(context.get()), isl_val_free);
  return one_more ? error.what() : fmt::format("it takes over {} operations", isl_budget);
}

void AffineWriter::declare(const Index& symbol, std::string name) {
  dimensions_.insert_or_assign(id_of(symbol), std::move(name));
}

bool AffineWriter::varies(const Index& index) const {
  return std::ranges::any_of(symbols_in(index),
                             [&](SymbolId id) { return dimensions_.contains(id); });
}

std::optional<std::string> AffineWriter::write(const Index& index) {
  std::string text = std::to_string(offset_of(index));
  for (const Term& term : terms_of(index)) {
    const auto factor = write(Term{1, term.factors});
    if (!factor) return std::nullopt;
    text += fmt::format(" {} {}*{}", term.coefficient < 0 ? '-' : '+', std::abs(term.coefficient),
                        *factor);
  }
  return text;
}

std::optional<std::string> AffineWriter::write(const Term& term) {
  const Index value = index_of(term);
  const Atom atom = atom_of(value);
  if (atom && atom->kind == AtomNode::Kind::quotient && atom->b.constant()) {
    const auto dividend = write(atom->a);
    if (dividend) return fmt::format("floor(({})/{})", *dividend, atom->b);
  }
  if (!varies(value)) return parameter(value);
  if (atom && atom->kind == AtomNode::Kind::symbol) return dimensions_.at(atom->id);
  return std::nullopt;
}

std::string AffineWriter::parameter(const Index& value) {
  if (!contains(parameters_, value)) parameters_.push_back(value);
  return fmt::format("p{}", std::ranges::find(parameters_, value) - parameters_.begin());
}

const Index& AffineWriter::value_of(std::string_view parameter) const {
  return parameters_.at(std::stoul(std::string(parameter.substr(1))));
}

std::string AffineWriter::prefix() const {
  if (parameters_.empty()) return "";  // isl would read "[]" before a band as the band itself.
  std::vector<std::string> names;
  names.reserve(parameters_.size());
  for (size_t p = 0; p < parameters_.size(); ++p) names.push_back(fmt::format("p{}", p));
  return fmt::format("[{}] -> ", join(names));
}

std::vector<std::string> AffineWriter::facts() const {
  std::vector<std::string> known;
  for (size_t p = 0; p < parameters_.size(); ++p) {
    if (provably_nonnegative(parameters_[p])) known.push_back(fmt::format("p{} >= 0", p));
  }
  return known;
}

std::string conjunction(const std::vector<std::string>& conditions) {
  return conditions.empty() ? "true" : join(conditions, " and ");
}

std::string tuple(size_t statement, char letter, size_t dimensions) {
  std::vector<std::string> names;
  names.reserve(dimensions);
  for (size_t d = 0; d < dimensions; ++d) names.push_back(fmt::format("{}{}", letter, d));
  return fmt::format("S{}[{}]", statement, join(names));
}

}  // namespace cinter::lang
