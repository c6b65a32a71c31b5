#include "hlir/control/forms.h"

#include "hlir/control/control.h"

namespace cinter::hlir {
namespace {

using Kind = List::Kind;

SharedDims shared(std::span<const Dim> dims) { return {dims.begin(), dims.end()}; }

bool are_all_shared(const SharedDims& dims) { return !contains(dims, std::nullopt); }

Value as_rows(const Value& list, const Form& form) {
  Shape shape = {list_length(list)};
  for (const auto& dim : form.dims) shape.push_back(*dim);
  const Values& operands = list.node()->operands;
  if (operands.empty()) return zeros(shape, *form.dtype);
  return conform(named<List>(list)->kind == Kind::rows ? operands[0] : stack(operands, 0), shape,
                 "the items of a list");
}

Value as_pool(const Value& list, const Form& form) {
  const auto pool_of = [&](const Values& parts) {
    return make_named(List{Kind::pool, form.dims}, parts);
  };
  const Values& operands = list.node()->operands;
  const Kind kind = named<List>(list)->kind;
  if (kind == Kind::pool) return pool_of(operands);
  const Dim columns = 1 + std::ssize(form.dims);
  if (kind == Kind::items) {
    Value pool = pool_of({zeros({0}, *form.dtype), zeros({0, columns}, DType::i64)});
    for (const Value& item : operands) pool = pool_with(pool, item, list_length(pool));
    return pool;
  }
  const Value& rows = operands[0];
  const Shape dims(rows.shape().begin() + 1, rows.shape().end());
  const Value starts =
      iota({rows.dim(0), 1}, [&](const Indices& at) { return at[0] * lang::product(dims); });
  return pool_of(
      {flattened(rows),
       concat({starts, broadcast_to(sizes_tensor(dims), {rows.dim(0), columns - 1})}, 1)});
}

}  // namespace

Form Form::of(const Value& x) {
  if (named<Optional>(x) != nullptr) {
    Form form = operand(x, 1) ? of(operand(x, 1)) : Form();
    form.is_optional = true;
    return form;
  }
  const List* list = named<List>(x);
  if (list == nullptr) return {.dtype = x.dtype(), .dims = SharedDims(x.rank())};
  const Values& operands = x.node()->operands;
  if (list->kind == Kind::pool) return {true, false, operands[0].dtype(), list->dims};
  Form form{.is_list = true};
  for (const Value& each : operands) {
    const auto dims = std::span(each.shape()).subspan(list->kind == Kind::rows ? 1 : 0);
    form = form.joined({true, false, each.dtype(), shared(dims)});
  }
  return form;
}

Form Form::without(const Dim& first_inner) const {
  Form form = *this;
  for (auto& dim : form.dims) {
    if (dim && lang::mentions_since(*dim, first_inner)) dim.reset();
  }
  return form;
}

Form Form::joined(const Form& other, const std::optional<Dim>& first_inner) const {
  const auto is_tensor = [](const Form& form) { return form.dtype && !form.is_list; };
  if ((is_list && is_tensor(other)) || (other.is_list && is_tensor(*this)))
    throw ShapeError("a list meets a tensor");
  Form form = dtype ? *this : first_inner ? other.without(*first_inner) : other;
  form.is_list = is_list || other.is_list;
  form.is_optional = is_optional || other.is_optional;
  if (!dtype || !other.dtype) return form;
  if (dtype != other.dtype) fail<ShapeError>("{} meets {}", *dtype, *other.dtype);
  if (dims.size() != other.dims.size())
    fail<RanksDiffer>("data that decides between ranks {} and {}", dims.size(), other.dims.size());
  for (size_t d = 0; d < dims.size(); ++d) {
    if (!dims[d] || !other.dims[d] || !are_known_equal(*dims[d], *other.dims[d]))
      form.dims[d].reset();
  }
  return form;
}

Values Form::parts_of(const Value& x) const {
  Values parts = is_optional ? Values{has_value(x)} : Values{};
  if (!dtype) return parts;
  Value held = named<Optional>(x) != nullptr ? operand(x, 1) : x;
  if (!held) held = is_list ? list_of({}) : zeros(Shape(dims.size(), 0), *dtype);
  if (!is_list || are_all_shared(dims)) {
    parts.push_back(is_list ? as_rows(held, *this) : held);
  } else {
    const Value pool = as_pool(held, *this);
    append(parts, pool.node()->operands);
  }
  return parts;
}

Value Form::assemble(Values::const_iterator& parts) const {
  const Value flag = is_optional ? *parts++ : Value();
  Value held;
  if (!dtype) {
    held = is_list ? list_of({}) : Value();
  } else if (!is_list) {
    held = *parts++;
  } else if (are_all_shared(dims)) {
    held = make_named(List{Kind::rows}, {*parts++});
  } else {
    held = make_named(List{Kind::pool, dims}, {*parts++, *parts++});
  }
  if (!held) return none();
  return is_optional ? make_named(Optional(), {flag, held}) : held;
}

Value Form::hold(const Value& x) const {
  const Values parts = parts_of(x);
  auto next = parts.cbegin();
  return assemble(next);
}

Value pool_row(const Value& pool, const Value& item) {
  Indices row = {operand(pool, 0).dim(0)};
  append(row, item.shape());
  return sizes_tensor(row);
}

Value pool_with(const Value& pool, const Value& item, const Index& position) {
  return make_named(*named<List>(pool),
                    {concat({operand(pool, 0), flattened(item)}, 0),
                     spliced(operand(pool, 1), position, 0, pool_row(pool, item))});
}

Value spliced(const Value& rows, const Index& position, const Dim& removed, const Value& row) {
  Values pieces = {narrow(rows, 0, 0, position)};
  if (row) pieces.push_back(unsqueeze(row, {0}));
  pieces.push_back(narrow(rows, 0, position + removed, rows.dim(0) - position - removed));
  return concat(pieces, 0);
}

}  // namespace cinter::hlir
