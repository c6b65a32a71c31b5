// Lists of tensors, and optionals. They are values only while a graph is built: each stands for a
// few tensors, and only the functions here and the branches and loops take them.
//
// A negative position counts from the end, and one outside the list is an error.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

bool is_list(const Value& x);
/// Whether it is neither a list nor an optional.
bool is_tensor(const Value& x);

Value list_of(const Values& items);
/// The slices of `x` along `axis`, without that dim.
Value list_of_slices(const Value& x, int64_t axis);
/// `count` pieces of `x` along `axis`, one after the other, with these lengths.
Value list_of_pieces(const Value& x, int64_t axis, const Dim& count,
                     const std::function<Dim(const Index& position)>& length_at);

Dim list_length(const Value& list);
Value list_at(const Value& list, const Index& position);
/// Appending takes a loop no time for the items that are already there.
Value list_insert(const Value& list, const Value& item, const Index& position);
Value list_append(const Value& list, const Value& item);
Value list_erase(const Value& list, const Index& position);
/// Replaces an item, or appends one if `position` is the length.
Value list_write(const Value& list, const Value& item, const Index& position);

Value list_concat(const Value& list, int64_t axis);
/// Along a new axis.
Value list_stack(const Value& list, int64_t axis);

/// An optional that holds nothing. Any other value counts as one that holds itself.
Value none();
/// A boolean scalar.
Value has_value(const Value& optional);
/// It is an error if there is none.
Value held_value(const Value& optional);

}  // namespace cinter::hlir
