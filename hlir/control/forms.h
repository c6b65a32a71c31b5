// How lists and optionals are kept in tensors, so that branches and loops can pass them on.
#pragma once

#include "hlir/control/lists.h"

namespace cinter::hlir {

/// The dims that all items of a list share, and nothing for those in which they may differ.
using SharedDims = std::vector<std::optional<Dim>>;

/// The named op that stands for a list. Its operands are:
struct List {
  enum class Kind {
    /// The items themselves.
    items,
    /// One tensor with a row for each item.
    rows,
    /// The elements of all items in one vector, and a row for each with its start and its dims.
    pool,
  };
  Kind kind;
  /// Of a pool.
  SharedDims dims = {};

  static std::string name() { return "list"; }
  static Value expand(const Values&) { return size_value(0); }
};

/// The named op that stands for an optional. Operands: whether it has a value, and that value,
/// which is absent if it never has.
struct Optional {
  static std::string name() { return "optional"; }
  static Value expand(const Values&) { return size_value(0); }
};

/// What the values that meet in a branch's result or a loop's state have in common.
struct Form {
  bool is_list = false, is_optional = false;
  /// Unset as long as there has been no tensor. A plain tensor's dims are never shared.
  std::optional<DType> dtype = std::nullopt;
  SharedDims dims = {};

  static Form of(const Value& x);
  /// With no dim that mentions `first_inner` or a newer size.
  Form without(const Dim& first_inner) const;
  /// The form that holds both. Throws if there is none.
  Form joined(const Form& other, const std::optional<Dim>& first_inner = std::nullopt) const;

  /// The tensors that keep `x`, which must fit this form.
  Values parts_of(const Value& x) const;
  /// The opposite. It takes the parts that it needs.
  Value assemble(Values::const_iterator& parts) const;
  /// `x` in this form.
  Value hold(const Value& x) const;

  bool operator==(const Form&) const = default;
};

/// The row that `item` gets in the table if it is added to a pool.
Value pool_row(const Value& pool, const Value& item);
/// A pool with one more item, whose row goes to `position`.
Value pool_with(const Value& pool, const Value& item, const Index& position);

/// `rows` with `removed` of them from `position` on replaced by `row`, which may be absent.
Value spliced(const Value& rows, const Index& position, const Dim& removed, const Value& row);

}  // namespace cinter::hlir
