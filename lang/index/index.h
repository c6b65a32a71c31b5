// The inside of `Index`: a polynomial over atoms.
//
// There is no atom for a remainder. `a % b` is `a - b * (a / b)`, so that splitting a position into
// coordinates and joining them again cancels by plain algebra, for open sizes too.
#pragma once

#include <functional>
#include <span>

#include "cinter/index.h"
#include "runtime/support.h"

namespace cinter::lang {

struct ExprNode;

/// Where a symbol comes from.
enum class SymbolKind {
  /// In an index map: an index operand's element, and a position. Both go by their number.
  lookup,
  coordinate,
  /// A loop's variable or the rows of a ragged batch, which is like no other.
  variable,
  /// The thread that runs an iteration of a parallel loop. It goes by the loop's variable.
  worker,
  /// A size that a run finds on its way, and that nothing can plan for.
  computed_size,
  /// An open size, which goes by its name.
  named_size,
};

/// A symbol's identity: its kind, and a number within that.
enum class SymbolId : int64_t {};
SymbolId symbol_id(SymbolKind kind, int64_t number);
SymbolKind kind_of(SymbolId id);

/// The sorted ids of the symbols that something depends on.
using SymbolIds = std::vector<SymbolId>;

void merge_ids(SymbolIds& into, const SymbolIds& more);

/// A factor that algebra cannot open.
struct AtomNode {
  enum class Kind { symbol, data, quotient, min, max };

  Kind kind;
  /// Of a symbol. Symbols are never negative.
  SymbolId id = {};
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

/// A new symbol in [0, limit).
Index variable(std::string name, std::optional<Index> limit = std::nullopt);
Index computed_size(std::string name, std::optional<Index> limit = std::nullopt);
Index symbol(SymbolId id, std::string name, std::optional<Index> limit = std::nullopt);
SymbolId id_of(const Index& symbol);

SymbolIds symbols_in(const Index& index);
/// Whether it mentions a computed size.
bool is_computed(const Index& index);
/// Whether it mentions `first`, or a variable or computed size that was made after it.
bool mentions_since(const Index& index, const Index& first);
bool mentions(const Index& index, const Index& symbol);
bool mentions(const std::vector<Index>& indices, const Index& symbol);
/// Visits every atom, operands first. It does not look into data.
void for_each_atom(const Index& index, const std::function<void(const Atom&)>& visit);
void for_each_atom(const std::vector<Index>& all, const std::function<void(const Atom&)>& visit);
bool any_atom(const std::vector<Index>& indices, const std::function<bool(const Atom&)>& test);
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

/// What to make room for: the same, but computed sizes stay, since they are known by then.
Index room_for(const Index& index);

/// `index` with `guess` for every open size and the largest value for all else, for cost models.
double estimate(const Index& index, double guess);

/// Prints atoms through `name`, which returns nothing to keep the usual form.
std::string print(const Index& index,
                  const std::function<std::optional<std::string>(const Atom&)>& name);

/// Something that the sizes must satisfy for the code to be right.
struct Guard {
  enum class Test { zero, nonzero, nonnegative };
  Index value;
  Test test;
  /// What is wrong if they do not.
  std::string complaint;
};

}  // namespace cinter::lang
