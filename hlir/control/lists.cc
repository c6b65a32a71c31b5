#include "hlir/control/lists.h"

#include "hlir/control/control.h"
#include "hlir/control/forms.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/slicing.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::hlir {
namespace {

using Kind = List::Kind;

Kind kind_of_list(const Value& list) {
  if (!is_list(list)) throw ShapeError("expected a list");
  return named<List>(list)->kind;
}

const Value& tensor(const Value& item) {
  if (!is_tensor(item)) throw ShapeError("a list can hold only tensors");
  return item;
}

/// From 0 up to the length, less `margin`.
Index resolve(const Value& list, const Index& position, int64_t margin) {
  const Dim length = list_length(list);
  if (lang::is_computed(position) || lang::is_computed(length)) {
    require_between(position, -length, length - margin, "position {} is outside the list");
  } else if (!decide_at_most(-length, position) || !decide_at_most(position, length - margin)) {
    fail<ShapeError>("position {} is outside a list of {}", position, length);
  }
  const Index wraps = is_below(position, 0);
  return wraps.constant() ? position + wraps * length : named_size(position + wraps * length);
}

/// The items, if they are separate and `position` is a constant.
std::optional<Values> items_around(const Value& list, const Index& position) {
  if (kind_of_list(list) != Kind::items || !position.constant()) return std::nullopt;
  return list.node()->operands;
}

/// As rows or as a pool, with room for `item` if that is given.
Value packed(const Value& list, const Value& item = {}) {
  const Form form = item ? Form::of(list).joined(Form::of(list_of({item}))) : Form::of(list);
  if (!form.dtype) throw ShapeError("the list is empty");
  return form.hold(list);
}

/// The dims of a pool's item, from its row in the table.
Shape dims_in(const Value& row, const SharedDims& shared) {
  Shape shape;
  for (const auto& dim : shared)
    shape.push_back(dim ? *dim : define_size(pick(row, 0, 1 + std::ssize(shape))));
  return shape;
}

/// Joins a pool's items along `axis`, which is a new one if they are `stacked`.
Value join_pool(const Value& pool, int64_t axis, bool stacked) {
  const Value largest = maximum(reduce(Combine::max, operand(pool, 1), {0}), 0);
  Shape shape = dims_in(largest, named<List>(pool)->dims);
  const int d = stacked ? 0 : normalise_axis(axis, static_cast<int>(shape.size()));
  if (!stacked) shape.erase(shape.begin() + d);
  shape.insert(shape.begin(), 0);
  const auto add = [&](const Dim& counter, const Values& joined) {
    const Value item = list_at(pool, counter);
    return Iteration{
        {}, {concat({joined[0], stacked ? unsqueeze(item, {0}) : move_axis(item, d, 0)}, 0)}};
  };
  const Value empty = zeros(shape, operand(pool, 0).dtype());
  return move_axis(loop({{}, {empty}}, list_length(pool), add)[0], 0, axis);
}

}  // namespace

bool is_list(const Value& x) { return named<List>(x) != nullptr; }
bool is_tensor(const Value& x) { return !is_list(x) && named<Optional>(x) == nullptr; }

Value list_of(const Values& items) {
  for (const Value& item : items) {
    if (tensor(item).dtype() != items[0].dtype())
      fail<ShapeError>("a list cannot hold both {} and {}", items[0], item);
  }
  return make_named(List{Kind::items}, items);
}

Value list_of_slices(const Value& x, int64_t axis) {
  return make_named(List{Kind::rows}, {move_axis(x, axis, 0)});
}

Value list_of_pieces(const Value& x, int64_t axis, const Dim& count,
                     const std::function<Dim(const Index& position)>& length_at) {
  constexpr int64_t kMaxSeparate = 256;
  if (const auto known = count.constant(); known && *known <= kMaxSeparate) {
    Indices lengths;
    while (std::ssize(lengths) < *known) lengths.push_back(length_at(std::ssize(lengths)));
    return list_of(split_into(x, axis, lengths));
  }
  const auto cut = [&](const Dim& counter, const Values& states) {
    const Dim start = define_size(states[1]), length = length_at(counter);
    decide_at_most(start + length, x.dim(axis));
    return Iteration{
        {}, {list_append(states[0], narrow(x, axis, start, length)), size_value(start + length)}};
  };
  const Values last = loop({{}, {list_of({}), size_value(0)}}, count, cut);
  decide_equal(define_size(last[1]), x.dim(axis));
  return last[0];
}

Dim list_length(const Value& list) {
  const Values& operands = list.node()->operands;
  return kind_of_list(list) == Kind::items ? std::ssize(operands) : operands.back().dim(0);
}

Value list_at(const Value& list, const Index& position) {
  const Index at = resolve(list, position, 1);
  if (const auto items = items_around(list, at)) return items->at(*at.constant());
  const Value held = packed(list);
  const Value row = pick(held.node()->operands.back(), 0, at);
  if (kind_of_list(held) == Kind::rows) return row;
  const Shape shape = dims_in(row, named<List>(held)->dims);
  return reshape(narrow(operand(held, 0), 0, define_size(pick(row, 0, 0)), lang::product(shape)),
                 shape);
}

Value list_insert(const Value& list, const Value& item, const Index& position) {
  const Index at = resolve(list, position, 0);
  if (auto items = items_around(list, at)) {
    items->insert(items->begin() + *at.constant(), item);
    return list_of(*items);
  }
  const Value held = packed(list, item);
  if (kind_of_list(held) == Kind::pool) return pool_with(held, item, at);
  return list_of_slices(spliced(operand(held, 0), at, 0, item), 0);
}

Value list_append(const Value& list, const Value& item) {
  return list_insert(list, item, list_length(list));
}

Value list_erase(const Value& list, const Index& position) {
  const Index at = resolve(list, position, 1);
  if (auto items = items_around(list, at)) {
    items->erase(items->begin() + *at.constant());
    return list_of(*items);
  }
  const Value held = packed(list);
  Values parts = held.node()->operands;
  parts.back() = spliced(parts.back(), at, 1, {});
  return make_named(*named<List>(held), parts);
}

Value list_write(const Value& list, const Value& item, const Index& position) {
  const Index at = resolve(list, position, 0);
  const Dim length = list_length(list);
  if (at == length) return list_append(list, item);
  if (auto items = items_around(list, at)) {
    items->at(*at.constant()) = item;
    return list_of(*items);
  }
  // It grows by a row or by none, and both that and the write can be done in place.
  const Value held = packed(list, item);
  Values parts = held.node()->operands;
  Value row = unsqueeze(item, {0});
  if (kind_of_list(held) == Kind::pool) {
    row = unsqueeze(pool_row(held, item), {0});
    parts[0] = operand(pool_with(held, item, length), 0);
  }
  Shape added = parts.back().shape();
  added[0] = max(at + 1 - length, 0);
  parts.back() =
      overwrite(concat({parts.back(), zeros(added, row.dtype())}, 0), row, [&](Indices i) {
        i[0] = at;
        return i;
      });
  return make_named(*named<List>(held), parts);
}

Value list_concat(const Value& list, int64_t axis) {
  if (kind_of_list(list) == Kind::items) return concat(list.node()->operands, axis);
  if (kind_of_list(list) == Kind::pool) return join_pool(list, axis, false);
  const int d = normalise_axis(axis, operand(list, 0).rank() - 1);
  const Value rows = move_axis(operand(list, 0), 0, d);
  Shape shape = rows.shape();
  shape[d + 1] = shape[d] * shape[d + 1];
  shape.erase(shape.begin() + d);
  return reshape(rows, shape);
}

Value list_stack(const Value& list, int64_t axis) {
  if (kind_of_list(list) == Kind::items) return stack(list.node()->operands, axis);
  if (kind_of_list(list) == Kind::pool) return join_pool(list, axis, true);
  return move_axis(operand(list, 0), 0, axis);
}

Value none() { return make_named(Optional(), {full({}, false), {}}); }

Value has_value(const Value& optional) {
  return named<Optional>(optional) != nullptr ? operand(optional, 0) : full({}, true);
}

Value held_value(const Value& optional) {
  if (named<Optional>(optional) == nullptr) return optional;
  if (!operand(optional, 1)) throw ShapeError("the optional has no value");
  require_between(define_size(cast(operand(optional, 0), DType::i64)), 1, 1,
                  "the optional has no value");
  return operand(optional, 1);
}

}  // namespace cinter::hlir
