// The inside of `Index`: a polynomial over atoms.
//
// There is no atom for a remainder. `a % b` is `a - b * (a / b)`, so that splitting a position into
// coordinates and joining them again cancels by plain algebra, for open sizes too.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cinter/index.h"
#include "runtime/support.h"

namespace cinter::lang {

struct ExprNode;

/// The sorted ids of the symbols that something depends on.
using SymbolIds = std::vector<int64_t>;

void merge_ids(SymbolIds& into, const SymbolIds& more);

/// A factor that algebra cannot open.
struct AtomNode {
  enum class Kind { symbol, data, quotient, min, max };

  Kind kind;
  /// A symbol's identity. Symbols are never negative.
  int64_t id = 0;
  std::string name;
  /// The operands of a quotient, a min or a max.
  Index a, b;
  /// An int64 expression that reads memory, and is never negative.
  std::shared_ptr<const ExprNode> data;
  /// The atom is below this.
  std::optional<Index> limit;
  bool nonnegative = true;
  SymbolIds symbols;
  uint64_t hash = 0;
};
using Atom = std::shared_ptr<const AtomNode>;

struct Term {
  int64_t coefficient;
  std::vector<Atom> factors;  ///< Sorted, and never empty.
};

/// The way into and out of `Index`.
struct Polynomial {
  static int64_t offset(const Index& index) { return index.offset_; }
  static std::span<const Term> terms(const Index& index) {
    return index.terms_ ? std::span<const Term>(*index.terms_) : std::span<const Term>();
  }
  /// Sorts and merges `terms`.
  static Index make(int64_t offset, std::vector<Term> terms);
};

inline std::span<const Term> terms_of(const Index& index) { return Polynomial::terms(index); }
inline int64_t offset_of(const Index& index) { return Polynomial::offset(index); }
Index index_of(const Atom& atom);
Index index_of(const Term& term);
/// The atom that `index` consists of, or null.
Atom atom_of(const Index& index);
bool same_atom(const Atom& a, const Atom& b);
uint64_t hash_of(const Index& index);

/// A number that no other call returns.
int64_t fresh_id();

/// A new symbol in [0, limit).
Index variable(std::string name, std::optional<Index> limit = std::nullopt);
/// The symbol with this id. Negative ids are free for symbols that are known by their position.
Index variable(int64_t id, std::string name, std::optional<Index> limit);
/// Whether the symbol with this id is a size that was given by name.
constexpr bool is_named_size(int64_t id) { return id >= int64_t{1} << 62; }
/// The id of a symbol.
int64_t id_of(const Index& symbol);

SymbolIds symbols_in(const Index& index);
bool mentions(const Index& index, const Index& symbol);
/// Visits every atom, operands first. It does not look into data.
void for_each_atom(const Index& index, const std::function<void(const Atom&)>& visit);
/// How many atoms `for_each_atom` visits in all of these.
int count_atoms(const std::vector<Index>& indices);

/// Rebuilds `index`, with symbols and data replaced wherever `replace` answers.
Index replace_atoms(const Index& index,
                    const std::function<std::optional<Index>(const Atom&)>& replace);

/// `index == slope * atom + rest`, where `rest` holds the terms without that factor.
struct Linear {
  Index slope, rest;
};
Linear factor_out(const Index& index, const Atom& atom);

/// How much `index` grows when `symbol` grows by one, if that does not depend on `symbol`.
std::optional<Index> stride_along(const Index& index, const Index& symbol);

/// `a / b`, if polynomial division leaves nothing over.
std::optional<Index> exact_quotient(const Index& a, const Index& b);

Index ceil_div(const Index& a, const Index& b);
Index product(std::span<const Index> factors);

/// A proof from the limits of the atoms. False means only that none was found.
bool provably_nonnegative(const Index& index);
inline bool provably_less(const Index& a, const Index& b) {
  return provably_nonnegative(b - a - 1);
}

/// Bounds of `index` over all values of the symbols and data that `varies` picks.
struct Interval {
  Index low, high;  ///< Both inclusive.
};
std::optional<Interval> bounds_of(const Index& index,
                                  const std::function<bool(const Atom&)>& varies);

/// An upper bound that mentions no atom with a limit, or else `index` itself.
Index upper_bound(const Index& index);

/// `index` with `guess` for every open size and the largest value for all else, for cost models.
double estimate(const Index& index, double guess);

/// Prints atoms through `name`, which returns nothing to keep the usual form.
std::string print(const Index& index,
                  const std::function<std::optional<std::string>(const Atom&)>& name);

}  // namespace cinter::lang
