// Tensors that are made from attributes and sizes.
#include <cmath>

#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

/// A tensor wins over the text, which wins over the float: only the text holds every int64.
Value filled(const Shape& shape, const OpNode& n, DType dtype) {
  for (const Dim& dim : shape) {
    if (!decide_at_most(0, dim)) fail<ShapeError>("[{}] is not a shape", join(shape, ","));
  }
  if (const std::string text = n.text("str_value"); !text.empty() && n.inputs("value").empty())
    return full(shape, parse_scalar(text, dtype));
  const Operand value = n.number("value", 0, dtype);
  return value.number ? full(shape, value.number->cast(dtype)) : broadcast_to(value.value, shape);
}

Value import_fill_batch(const OpNode& n) {
  Shape shape = n.sizes("shape");
  shape[normalise_axis(n.integer("output_dim_idx", 0), static_cast<int>(shape.size()))] =
      n.input("Input").dim(n.integer("input_dim_idx", 0));
  return filled(shape, n, n.dtype("dtype", DType::f32));
}

Value fill_like(const Value& x, const OpNode& n) {
  return with_rows_of(filled(x.shape(), n, n.dtype("dtype", x.dtype())), x);
}

Value import_range(const OpNode& n) {
  const DType dtype = n.dtype("dtype", n.input("Start").dtype());
  const auto scalar = [&](const char* slot) { return reshape(n.input(slot), {}); };
  const Value start = scalar("Start");
  return cast(arange(start, scalar("End"), scalar("Step"), widen(start).dtype()), dtype);
}

Value import_one_hot(const OpNode& n) {
  const Dim depth = n.size("depth", -1);
  if (!decide_at_most(1, depth)) fail<ShapeError>("the depth cannot be {}", depth);
  const Value ids =
      n.flag("allow_out_of_range") ? n.input("X") : checked_positions(n.input("X"), depth, false);
  const DType dtype = n.dtype("dtype", DType::f32);
  return one_hot(ids, depth, -1, full({}, Scalar(1).cast(dtype)), zeros({}, dtype));
}

}  // namespace

Value listed_tensor(const OpNode& n, DType dtype) {
  // Older files have a list for each dtype, of which one is filled.
  std::vector<Scalar> values = n.numbers("values");
  for (const char* kind : {"bool", "int32", "int64", "fp16", "fp32", "fp64"}) {
    if (values.empty()) values = n.numbers(fmt::format("{}_values", kind));
  }
  Tensor tensor(dtype, {std::ssize(values)});
  for (int64_t at = 0; at < tensor.size(); ++at) tensor.set(at, values[at]);
  const Value list = constant(tensor);
  return reshape(list, resolve_reshape(list, n.sizes("shape"), false));
}

Entries constant_operators() {
  return {
      {"assign_value", "", "Out",
       "shape dtype values bool_values int32_values int64_values fp32_values fp64_values",
       [](N n) { return listed_tensor(n, n.dtype("dtype", DType::f32)); }},
      unary("fill_any_like", "value dtype", fill_like),
      {"fill_constant", "ValueTensor:value ShapeTensor:shape ShapeTensorList:shape", "Out",
       "shape dtype value str_value",
       [](N n) { return filled(n.sizes("shape"), n, n.dtype("dtype", DType::f32)); }},
      {"fill_constant_batch_size_like", "Input", "Out",
       "shape dtype value str_value input_dim_idx output_dim_idx", import_fill_batch},
      unary("fill_zeros_like", "", fill_like),
      unary("is_empty", "", [](X x, N) { return equal(size_value(element_count(x)), 0); }),
      {"one_hot_v2", "X depth_tensor:depth", "Out", "depth dtype allow_out_of_range",
       import_one_hot},
      {"range", "Start End Step", "Out", "dtype", import_range},
      {"shape", "Input", "Out", "",
       [](N n) { return cast(sizes_tensor(n.input("Input").shape()), DType::i32); }},
      {"shape64", "Input", "Out", "", [](N n) { return sizes_tensor(n.input("Input").shape()); }},
      {"size", "Input", "Out", "", [](N n) { return size_value(element_count(n.input("Input"))); }},
  };
}

}  // namespace cinter::paddle
