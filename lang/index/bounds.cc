// Reasoning about the range of an index, and the operations that simplify with it.
#include <array>
#include <cmath>
#include <numeric>

#include "lang/index/index.h"

namespace cinter {
namespace lang {
namespace {

using Kind = AtomNode::Kind;

bool plainly_nonnegative(const Index& index) {
  return offset_of(index) >= 0 && std::ranges::all_of(terms_of(index), [](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, &AtomNode::nonnegative);
         });
}

/// One choice of values for all symbols and data, within their limits.
struct Sample {
  double size;
  bool at_limits;
  /// False once the choice has left some variable no value, or float64 no exact result.
  bool is_sound = true;

  double operator()(const Index& index) {
    auto sum = static_cast<double>(offset_of(index));
    for (const Term& term : terms_of(index)) {
      auto value = static_cast<double>(term.coefficient);
      for (const Atom& atom : term.factors) value *= (*this)(atom);
      sum += value;
    }
    is_sound = is_sound && std::abs(sum) < 0x1p50;
    return sum;
  }

  double operator()(const Atom& atom) {
    if (atom->kind <= Kind::data) {
      if (!atom->limit) return size;
      const double limit = (*this)(*atom->limit);
      is_sound = is_sound && limit >= 1;
      return at_limits ? limit - 1 : 0;
    }
    const double a = (*this)(atom->a);
    const double b = (*this)(atom->b);
    if (atom->kind != Kind::quotient)
      return atom->kind == Kind::min ? std::min(a, b) : std::max(a, b);
    is_sound = is_sound && b >= 1;
    return std::floor(a / std::max(b, 1.0));
  }
};

/// Most claims are false, and a counterexample is far cheaper than a search that fails.
bool has_counterexample(const Index& claimed_nonnegative) {
  constexpr std::array<Sample, 5> kSamples = {
      {{97, true}, {97, false}, {1, true}, {0, false}, {1009, true}}};
  return std::ranges::any_of(kSamples,
                             [&](Sample at) { return at(claimed_nonnegative) < 0 && at.is_sound; });
}

/// Searches for a proof by replacing one atom after another with its worst case.
class Prover {
 public:
  bool nonnegative(const Index& p) {
    if (plainly_nonnegative(p)) return true;
    if (p.constant() || has_counterexample(p) || --steps_ < 0) return false;
    // Compound atoms come first, and then the newest symbols, whose limits may name older ones.
    std::vector<Atom> atoms;
    for (const Term& term : terms_of(p)) append(atoms, term.factors);
    std::ranges::sort(atoms, [](const Atom& a, const Atom& b) {
      return std::tie(a->kind, a->id) > std::tie(b->kind, b->id);
    });
    for (const Atom& atom : atoms) {
      if (const auto answer = eliminate(atom, factor_out(p, atom))) return *answer;
    }
    return false;
  }

 private:
  std::optional<bool> eliminate(const Atom& atom, const Linear& p) {
    const auto holds_at = [&](const Index& value) { return nonnegative(p.slope * value + p.rest); };
    const bool falls = plainly_nonnegative(-p.slope);
    const bool rises = plainly_nonnegative(p.slope);
    if (atom->kind == Kind::min || atom->kind == Kind::max) {
      if (rises && atom->nonnegative && holds_at(0)) return true;
      const bool either_suffices = atom->kind == Kind::min ? falls : rises;
      return either_suffices ? holds_at(atom->a) || holds_at(atom->b)
                             : holds_at(atom->a) && holds_at(atom->b);
    }
    if (atom->kind == Kind::quotient) {
      // b * (a / b) is a - remainder.
      const Index multiple = atom->a - variable("remainder", atom->b);
      if (const auto times = exact_quotient(p.slope, atom->b)) {
        if (nonnegative(*times * multiple + p.rest)) return true;
      } else if (atom->b.constant() &&
                 nonnegative(p.slope * multiple + atom->b * p.rest + atom->b - 1)) {
        return true;
      }
      return (falls && atom->limit && holds_at(*atom->limit - 1)) ||
             (rises && atom->nonnegative && holds_at(0));
    }
    if (falls && atom->limit) return holds_at(*atom->limit - 1);
    return std::nullopt;
  }

  int steps_ = 48;
};

Index compound(Kind kind, const Index& a, const Index& b, bool nonnegative,
               std::optional<Index> limit = std::nullopt) {
  SymbolIds symbols = symbols_in(a);
  merge_ids(symbols, symbols_in(b));
  const uint64_t hash = hash_combine(hash_combine(static_cast<int>(kind), hash_of(a)), hash_of(b));
  return index_of(std::make_shared<AtomNode>(AtomNode{.kind = kind,
                                                      .a = a,
                                                      .b = b,
                                                      .limit = std::move(limit),
                                                      .nonnegative = nonnegative,
                                                      .symbols = std::move(symbols),
                                                      .hash = hash}));
}

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// `a == quotient * b + remainder`, with every term that `b`'s leading term divides taken out.
struct Division {
  Index quotient, remainder;
};

std::optional<Term> divide_term(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom& atom : divisor.factors) {
    const auto found =
        std::ranges::find_if(term.factors, [&](const Atom& each) { return same_atom(each, atom); });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

Division divide(const Index& a, const Index& b) {
  const Term leading = b.constant() ? Term{*b.constant(), {}} : terms_of(b).front();
  Division result{0, a};
  for (bool progress = true; progress;) {
    Index part;
    for (const Term& term : terms_of(result.remainder)) {
      if (const auto divided = divide_term(term, leading)) part = part + index_of(*divided);
    }
    progress = part != 0;
    result = {result.quotient + part, result.remainder - part * b};
  }
  if (const auto divisor = b.constant()) {
    const int64_t whole = floor_divide(offset_of(a), *divisor);
    result = {result.quotient + whole, result.remainder - whole * b};
  }
  return result;
}

Index quotient_atom(const Index& a, const Index& b) {
  std::optional<Index> limit;
  if (const Index high = upper_bound(a); high != a)
    limit = b.constant() ? high / b + 1 : exact_quotient(high + 1, b);
  return compound(Kind::quotient, a, b, provably_nonnegative(a), std::move(limit));
}

/// The factors of `b` that some term of `a` shares.
std::vector<Index> shared_factors(const Index& a, const Index& b) {
  std::vector<Index> shared;
  if (!b.constant() && (terms_of(b).size() != 1 || offset_of(b) != 0)) return shared;
  const Term divisor = b.constant() ? Term{*b.constant(), {}} : terms_of(b).front();
  for (const Term& term : terms_of(a)) {
    Term common{std::gcd(term.coefficient, divisor.coefficient), {}};
    Term rest = term;
    for (const Atom& atom : divisor.factors) {
      if (auto divided = divide_term(rest, {1, {atom}})) {
        rest = std::move(*divided);
        common.factors.push_back(atom);
      }
    }
    const Index factor = index_of(common);
    if (factor != 1 && factor != b && !contains(shared, factor)) shared.push_back(factor);
  }
  return shared;
}

/// `a / b`, where `b` divides no term of `a`.
Index divide_remainder(const Index& a, const Index& b) {
  if (provably_nonnegative(a) && provably_less(a, b)) return 0;
  // (x / c + y) / b is (x + c * y) / (c * b).
  for (const Term& term : terms_of(a)) {
    const Atom inner = atom_of(index_of(term));
    if (!inner || inner->kind != Kind::quotient || !(a - index_of(term)).constant()) continue;
    const Index merged = inner->a + inner->b * (a - index_of(term));
    return quotient_atom(merged, inner->b * b);
  }
  // Dividing by g and then by b / g is the same, and is simpler if the first step drops a term.
  for (const Index& factor : shared_factors(a, b)) {
    const auto [quotient, remainder] = divide(a, factor);
    const Index first = quotient + divide_remainder(remainder, factor);
    if (remainder.constant() || count_atoms({first}) < count_atoms({a}))
      return first / exact_quotient(b, factor).value();
  }
  return quotient_atom(a, b);
}

Index simplified_quotient(const Index& a, const Index& b) {
  const auto [quotient, remainder] = divide(a, b);
  if (remainder == 0) return quotient;
  const Index rest = divide_remainder(remainder, b);
  // A divisor with several terms smears the dividend, which pays only if the quotient goes away.
  const bool smeared = !b.constant() && index_of(terms_of(b).front()) != b;
  return smeared && rest != 0 ? quotient_atom(a, b) : quotient + rest;
}

/// Every substitution divides again, once for each subscript that holds the quotient.
Index remembered_quotient(const Index& a, const Index& b) {
  constexpr size_t kSlots = 1024;
  thread_local std::vector<std::array<Index, 3>> recent(kSlots);
  const size_t slot = hash_combine(hash_of(a), hash_of(b)) % kSlots;
  if (recent[slot][0] != a || recent[slot][1] != b)
    recent[slot] = {a, b, simplified_quotient(a, b)};
  return recent[slot][2];
}

std::optional<Interval> bounds_of(const Atom& atom,
                                  const std::function<bool(const Atom&)>& varies) {
  const Index self = index_of(atom);
  if (atom->kind <= Kind::data) {
    if (!varies(atom)) return Interval{self, self};
    if (!atom->limit) return std::nullopt;
    const auto limit = bounds_of(*atom->limit, varies);
    return limit ? std::optional(Interval{0, limit->high - 1}) : std::nullopt;
  }
  const auto a = bounds_of(atom->a, varies);
  const auto b = bounds_of(atom->b, varies);
  if (!a || !b) return std::nullopt;
  // Equal ends are not enough: an operand may still name a variable that has only one value.
  const auto is_only = [](const Interval& range, const Index& x) {
    return range.low == x && range.high == x;
  };
  if (is_only(*a, atom->a) && is_only(*b, atom->b)) return Interval{self, self};
  if (atom->kind == Kind::min) return Interval{min(a->low, b->low), min(a->high, b->high)};
  if (atom->kind == Kind::max) return Interval{max(a->low, b->low), max(a->high, b->high)};
  if (b->low == b->high) return Interval{a->low / b->low, a->high / b->low};
  return atom->nonnegative ? std::optional(Interval{0, a->high}) : std::nullopt;
}

}  // namespace

bool provably_nonnegative(const Index& index) {
  try {
    return Prover().nonnegative(index);
  } catch (const ShapeError&) {
    return false;  // The search multiplies by divisors, and so may overflow where `index` does not.
  }
}

double estimate(const Index& index, double guess) { return Sample{guess, true}(index); }

std::optional<Index> exact_quotient(const Index& a, const Index& b) {
  if (b == 0) return std::nullopt;
  const auto [quotient, remainder] = divide(a, b);
  return remainder == 0 ? std::optional(quotient) : std::nullopt;
}

Index ceil_div(const Index& a, const Index& b) { return (a + b - 1) / b; }

std::optional<Interval> bounds_of(const Index& index,
                                  const std::function<bool(const Atom&)>& varies) {
  Interval sum{offset_of(index), offset_of(index)};
  for (const Term& term : terms_of(index)) {
    Interval value{1, 1};
    for (const Atom& atom : term.factors) {
      const auto factor = bounds_of(atom, varies);
      if (!factor) return std::nullopt;
      value = {value.low * factor->low, value.high * factor->high};
    }
    const bool monotonic = term.factors.size() == 1 || value.low == value.high ||
                           std::ranges::all_of(term.factors, &AtomNode::nonnegative);
    if (!monotonic) return std::nullopt;
    if (term.coefficient < 0) std::swap(value.low, value.high);
    sum = {sum.low + value.low * term.coefficient, sum.high + value.high * term.coefficient};
  }
  return sum;
}

Index upper_bound(const Index& index) {
  if (index.constant()) return index;
  const auto bounds = bounds_of(index, [](const Atom& atom) { return atom->limit.has_value(); });
  return bounds ? bounds->high : index;
}

Index room_for(const Index& index) {
  if (index.constant()) return index;
  const auto bounds = bounds_of(index, [](const Atom& atom) {
    return atom->limit.has_value() && kind_of(atom->id) != SymbolKind::computed_size;
  });
  return bounds ? bounds->high : index;
}

}  // namespace lang

Index operator/(const Index& a, const Index& b) {
  // A zero divisor arises only from the strides of an empty tensor, which nothing indexes.
  if (b == 0 || b == 1) return a;
  if (b.constant() && *b.constant() < 0) fail<ShapeError>("cannot divide an index by {}", b);
  if (a.constant() && b.constant())
    return lang::floor_divide(lang::offset_of(a), lang::offset_of(b));
  return lang::remembered_quotient(a, b);
}

Index operator%(const Index& a, const Index& b) { return a - b * (a / b); }

Index min(const Index& a, const Index& b) {
  using lang::provably_nonnegative;
  if (provably_nonnegative(b - a)) return a;
  if (provably_nonnegative(a - b)) return b;
  return lang::compound(lang::AtomNode::Kind::min, a, b,
                        provably_nonnegative(a) && provably_nonnegative(b));
}

Index max(const Index& a, const Index& b) {
  using lang::provably_nonnegative;
  if (provably_nonnegative(a - b)) return a;
  if (provably_nonnegative(b - a)) return b;
  return lang::compound(lang::AtomNode::Kind::max, a, b,
                        provably_nonnegative(a) || provably_nonnegative(b));
}

}  // namespace cinter
