// Canonical forms: sums, products and the bookkeeping around them.
#include "lang/index/index.h"

#include <atomic>
#include <compare>

#include "lang/expr/expr.h"

namespace cinter {
namespace lang {
namespace {

/// Of the next variable or computed size.
std::atomic<int64_t> next_number = 1;

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail<ShapeError>("the size {} + {} overflows", a, b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail<ShapeError>("the size {} * {} overflows", a, b);
  return result;
}

std::strong_ordering compare(const Index& a, const Index& b);

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (a == b) return std::strong_ordering::equal;
  if (const auto order = std::tie(a->kind, a->id) <=> std::tie(b->kind, b->id); order != 0)
    return order;
  switch (a->kind) {
    case AtomNode::Kind::symbol: return a->hash <=> b->hash;
    case AtomNode::Kind::data:
      // Before the hash, which differs between equal kernels, so that they read in the same order.
      if (a->symbols.size() != b->symbols.size()) return a->symbols.size() <=> b->symbols.size();
      if (a->hash != b->hash) return a->hash <=> b->hash;
      return same_expr(Expr(a->data), Expr(b->data)) ? std::strong_ordering::equal
                                                     : a->data <=> b->data;
    default: {
      const auto order = compare(a->a, b->a);
      return order != 0 ? order : compare(a->b, b->b);
    }
  }
}

/// Higher degrees come first, which polynomial division relies on.
std::strong_ordering compare(const std::vector<Atom>& a, const std::vector<Atom>& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (size_t i = 0; i < a.size(); ++i) {
    if (const auto order = compare(a[i], b[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering compare(const Index& a, const Index& b) {
  const auto left = terms_of(a);
  const auto right = terms_of(b);
  if (left.size() != right.size()) return left.size() <=> right.size();
  for (size_t i = 0; i < left.size() && left.data() != right.data(); ++i) {
    if (const auto order = compare(left[i].factors, right[i].factors); order != 0) return order;
    if (left[i].coefficient != right[i].coefficient)
      return left[i].coefficient <=> right[i].coefficient;
  }
  return offset_of(a) <=> offset_of(b);
}

/// Repeated products double a polynomial's length, so a few dozen could fill the memory.
void require_small_product(const Index& a, const Index& b) {
  constexpr size_t kMaxFactors = 1 << 14;
  const auto left = terms_of(a);
  const auto right = terms_of(b);
  if (left.empty() || right.empty()) return;
  if (left.size() * right.size() * (left[0].factors.size() + right[0].factors.size()) > kMaxFactors)
    throw UnsupportedError("a product of open sizes that is too intricate");
}

/// Each kind has a range of ids. Terms are sorted by them, so they also fix the order of a sum.
constexpr int64_t kFirstLookup = -1000;
constexpr int64_t kFirstWorker = int64_t{1} << 61;
constexpr int64_t kFirstComputedSize = int64_t{3} << 60;
constexpr int64_t kFirstNamedSize = int64_t{1} << 62;

}  // namespace

void merge_ids(SymbolIds& into, const SymbolIds& more) {
  if (std::ranges::includes(into, more)) return;
  SymbolIds merged;
  std::ranges::set_union(into, more, std::back_inserter(merged));
  into = std::move(merged);
}

Index Polynomial::make(int64_t offset, std::vector<Term> terms) {
  std::ranges::sort(terms,
                    [](const Term& a, const Term& b) { return compare(a.factors, b.factors) < 0; });
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (!merged.empty() && compare(merged.back().factors, term.factors) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Index result(offset);
  if (!merged.empty()) result.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
  return result;
}

Index index_of(const Atom& atom) { return Polynomial::make(0, {{1, {atom}}}); }

Index index_of(const Term& term) {
  return term.factors.empty() ? Index(term.coefficient) : Polynomial::make(0, {term});
}

Atom atom_of(const Index& index) {
  const auto terms = terms_of(index);
  const bool is_atom = offset_of(index) == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                       terms[0].factors.size() == 1;
  return is_atom ? terms[0].factors[0] : nullptr;
}

bool same_atom(const Atom& a, const Atom& b) { return compare(a, b) == 0; }

uint64_t hash_of(const Index& index) {
  uint64_t hash = hash_combine(1, offset_of(index));
  for (const Term& term : terms_of(index)) {
    hash = hash_combine(hash, term.coefficient);
    for (const Atom& atom : term.factors) hash = hash_combine(hash, atom->hash);
  }
  return hash;
}

SymbolId symbol_id(SymbolKind kind, int64_t number) {
  switch (kind) {
    case SymbolKind::lookup: return SymbolId{kFirstLookup - number};
    case SymbolKind::coordinate: return SymbolId{-1 - number};
    case SymbolKind::worker: return SymbolId{kFirstWorker + number};
    case SymbolKind::computed_size: return SymbolId{kFirstComputedSize + number};
    case SymbolKind::named_size: return SymbolId{kFirstNamedSize + number};
    default: return SymbolId{number};
  }
}

SymbolKind kind_of(SymbolId id) {
  const auto at = static_cast<int64_t>(id);
  if (at < 0) return at <= kFirstLookup ? SymbolKind::lookup : SymbolKind::coordinate;
  if (at < kFirstWorker) return SymbolKind::variable;
  if (at < kFirstComputedSize) return SymbolKind::worker;
  return at < kFirstNamedSize ? SymbolKind::computed_size : SymbolKind::named_size;
}

Index variable(std::string name, std::optional<Index> limit) {
  return symbol(symbol_id(SymbolKind::variable, next_number++), std::move(name), std::move(limit));
}

Index computed_size(std::string name, std::optional<Index> limit) {
  return symbol(symbol_id(SymbolKind::computed_size, next_number++), std::move(name),
                std::move(limit));
}

bool is_computed(const Index& index) {
  return std::ranges::any_of(symbols_in(index),
                             [](SymbolId id) { return kind_of(id) == SymbolKind::computed_size; });
}

bool mentions_since(const Index& index, const Index& first) {
  const auto number = [](SymbolId id) -> int64_t {
    const auto at = static_cast<int64_t>(id);
    if (kind_of(id) == SymbolKind::computed_size) return at - kFirstComputedSize;
    return kind_of(id) == SymbolKind::variable ? at : 0;
  };
  return std::ranges::any_of(symbols_in(index),
                             [&](SymbolId id) { return number(id) >= number(id_of(first)); });
}

Index symbol(SymbolId id, std::string name, std::optional<Index> limit) {
  const uint64_t hash = hash_combine(static_cast<uint64_t>(id), limit ? hash_of(*limit) : 0);
  return index_of(std::make_shared<AtomNode>(AtomNode{.kind = AtomNode::Kind::symbol,
                                                      .id = id,
                                                      .name = std::move(name),
                                                      .limit = std::move(limit),
                                                      .symbols = {id},
                                                      .hash = hash}));
}

SymbolId id_of(const Index& symbol) {
  const Atom atom = atom_of(symbol);
  CINTER_ASSERT(atom && atom->kind == AtomNode::Kind::symbol);
  return atom->id;
}

SymbolIds symbols_in(const Index& index) {
  SymbolIds ids;
  for (const Term& term : terms_of(index)) {
    for (const Atom& atom : term.factors) merge_ids(ids, atom->symbols);
  }
  return ids;
}

bool mentions(const Index& index, const Index& symbol) {
  const SymbolId id = id_of(symbol);
  return std::ranges::any_of(terms_of(index), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const Atom& atom) {
      return std::ranges::binary_search(atom->symbols, id);
    });
  });
}

bool mentions(const std::vector<Index>& indices, const Index& symbol) {
  return std::ranges::any_of(indices, [&](const Index& index) { return mentions(index, symbol); });
}

void for_each_atom(const Index& index, const std::function<void(const Atom&)>& visit) {
  for (const Term& term : terms_of(index)) {
    for (const Atom& atom : term.factors) {
      for_each_atom(atom->a, visit);
      for_each_atom(atom->b, visit);
      visit(atom);
    }
  }
}

void for_each_atom(const std::vector<Index>& all, const std::function<void(const Atom&)>& visit) {
  for (const Index& index : all) for_each_atom(index, visit);
}

bool any_atom(const std::vector<Index>& indices, const std::function<bool(const Atom&)>& test) {
  bool found = false;
  for_each_atom(indices, [&](const Atom& atom) { found = found || test(atom); });
  return found;
}

int count_atoms(const std::vector<Index>& indices) {
  int count = 0;
  for (const Index& index : indices) for_each_atom(index, [&](const Atom&) { ++count; });
  return count;
}

Index replace_atoms(const Index& index,
                    const std::function<std::optional<Index>(const Atom&)>& replace) {
  const auto rebuild = [&](const Atom& atom) -> std::optional<Index> {
    if (atom->kind <= AtomNode::Kind::data) return replace(atom);
    const Index a = replace_atoms(atom->a, replace);
    const Index b = replace_atoms(atom->b, replace);
    if (a == atom->a && b == atom->b) return std::nullopt;
    if (atom->kind == AtomNode::Kind::quotient) return a / b;
    return atom->kind == AtomNode::Kind::min ? min(a, b) : max(a, b);
  };
  std::vector<Term> kept;
  Index changed;
  for (const Term& term : terms_of(index)) {
    Term rest{term.coefficient, {}};
    Index replaced = 1;
    for (const Atom& atom : term.factors) {
      if (const auto value = rebuild(atom)) {
        replaced = replaced * *value;
      } else {
        rest.factors.push_back(atom);
      }
    }
    if (rest.factors.size() == term.factors.size()) {
      kept.push_back(std::move(rest));
    } else {
      changed = changed + replaced * index_of(rest);
    }
  }
  if (kept.size() == terms_of(index).size()) return index;
  return Polynomial::make(offset_of(index), std::move(kept)) + changed;
}

Linear factor_out(const Index& index, const Atom& atom) {
  Index slope;
  std::vector<Term> rest;
  for (Term term : terms_of(index)) {
    const auto found =
        std::ranges::find_if(term.factors, [&](const Atom& each) { return same_atom(each, atom); });
    if (found == term.factors.end()) {
      rest.push_back(std::move(term));
    } else {
      term.factors.erase(found);
      slope = slope + index_of(term);
    }
  }
  return {slope, Polynomial::make(offset_of(index), std::move(rest))};
}

std::optional<Index> stride_along(const Index& index, const Index& symbol) {
  if (!mentions(index, symbol)) return 0;
  const auto [slope, rest] = factor_out(index, atom_of(symbol));
  if (mentions(slope, symbol) || mentions(rest, symbol)) return std::nullopt;
  return slope;
}

Index product(std::span<const Index> factors) {
  Index result = 1;
  for (const Index& factor : factors) result = result * factor;
  return result;
}

std::string print(const Index& index,
                  const std::function<std::optional<std::string>(const Atom&)>& name) {
  const auto operand = [&](const Index& x) {
    return x.constant() || atom_of(x) ? print(x, name) : "(" + print(x, name) + ")";
  };
  const auto factor = [&](const Atom& atom) -> std::string {
    if (auto text = name(atom)) return *text;
    switch (atom->kind) {
      case AtomNode::Kind::symbol: return atom->name;
      case AtomNode::Kind::data: return Expr(atom->data).str();
      case AtomNode::Kind::quotient:
        return fmt::format("({} / {})", operand(atom->a), operand(atom->b));
      default:
        return fmt::format("{}({}, {})", atom->kind == AtomNode::Kind::min ? "min" : "max",
                           print(atom->a, name), print(atom->b, name));
    }
  };
  std::string text;
  const auto add = [&](int64_t coefficient, std::vector<std::string> factors) {
    const std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (digits != "1" || factors.empty()) factors.insert(factors.begin(), digits);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += "-";
    text += join(factors, " * ");
  };
  for (const Term& term : terms_of(index)) add(term.coefficient, transformed(term.factors, factor));
  if (offset_of(index) != 0 || text.empty()) add(offset_of(index), {});
  return text;
}

}  // namespace lang

using lang::offset_of;
using lang::Term;
using lang::terms_of;

Index::Index(const std::string& name)
    : Index(lang::symbol(symbol_id(lang::SymbolKind::named_size,
                                   static_cast<int64_t>(std::hash<std::string>{}(name) >> 2)),
                         name)) {}

std::string Index::str() const {
  return lang::print(*this, [](const lang::Atom&) { return std::nullopt; });
}

bool operator==(const Index& a, const Index& b) { return lang::compare(a, b) == 0; }

Index operator+(const Index& a, const Index& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms;
  terms.reserve(terms_of(a).size() + terms_of(b).size());
  append(terms, terms_of(a));
  append(terms, terms_of(b));
  return lang::Polynomial::make(lang::checked_add(offset_of(a), offset_of(b)), std::move(terms));
}

Index operator-(const Index& a) { return a * -1; }

Index operator-(const Index& a, const Index& b) { return a + -b; }

Index operator*(const Index& a, const Index& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  std::vector<Term> terms;
  const auto add_scaled = [&](const Index& index, int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : terms_of(index)) {
      terms.push_back({lang::checked_multiply(term.coefficient, scale), term.factors});
    }
  };
  lang::require_small_product(a, b);
  add_scaled(a, offset_of(b));
  add_scaled(b, offset_of(a));
  for (const Term& x : terms_of(a)) {
    for (const Term& y : terms_of(b)) {
      Term term{lang::checked_multiply(x.coefficient, y.coefficient), {}};
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors),
                         [](const auto& p, const auto& q) { return lang::compare(p, q) < 0; });
      terms.push_back(std::move(term));
    }
  }
  return lang::Polynomial::make(lang::checked_multiply(offset_of(a), offset_of(b)),
                                std::move(terms));
}

}  // namespace cinter
