// The forms in which CINN's users write some calls.
#include <unordered_set>

#include "frontend/builder/state.h"

namespace cinter {

Value NetBuilder::named(const Value& x, const std::string& name) {
  if (!x) throw ShapeError("named: there is no value");
  if (name.empty() || state_->open_calls > 0) return x;
  // A name that is given again means the newer value.
  std::erase_if(state_->names, [&](const auto& each) { return each.first == name; });
  state_->names.emplace_back(name, x);
  return x;
}

Program NetBuilder::build() const {
  std::vector<std::pair<std::string, Value>> outputs = state_->names;
  std::unordered_set<Value> covered(state_->trace.inputs().begin(), state_->trace.inputs().end());
  for (const auto& [name, x] : outputs) covered.insert(x);
  Values all = state_->trace.levels().front().effects;
  append(all, state_->results);
  for (const NodePtr& node : nodes_behind(all))
    covered.insert(node->operands.begin(), node->operands.end());
  int number = 0;
  for (const Value& x : state_->results) {
    if (x && covered.insert(x).second) outputs.emplace_back(fmt::format("var_{}", number++), x);
  }
  return build(outputs);
}

Value NetBuilder::create_input(const std::string& dtype, const DimList& shape,
                               const std::string& name) {
  return create_input(parse_dtype(dtype), shape, name);
}

Value NetBuilder::cast(const Value& x, const std::string& dtype) {
  return cast(x, parse_dtype(dtype));
}

Value NetBuilder::bitcast_convert(const Value& x, const std::string& dtype) {
  return bitcast_convert(x, parse_dtype(dtype));
}

Value NetBuilder::arange(Scalar start, Scalar stop, Scalar step, const std::string& dtype) {
  return arange(start, stop, step, parse_dtype(dtype));
}

Value NetBuilder::one_hot(const Value& indices, const Value& on_value, const Value& off_value,
                          int64_t depth, int axis, const std::string& dtype) {
  return one_hot(indices, on_value, off_value, depth, axis, parse_dtype(dtype));
}

Value NetBuilder::gaussian_random(const DimList& shape, double mean, double std, int64_t seed,
                                  const std::string& dtype) {
  return gaussian_random(shape, mean, std, seed, parse_dtype(dtype));
}

Value NetBuilder::uniform_random(const DimList& shape, double min, double max, int64_t seed,
                                 const std::string& dtype, int64_t diag_num, int64_t diag_step,
                                 double diag_val) {
  return uniform_random(shape, min, max, seed, parse_dtype(dtype), diag_num, diag_step, diag_val);
}

Value NetBuilder::randint(const DimList& shape, int64_t min, int64_t max, int64_t seed,
                          const std::string& dtype) {
  return randint(shape, min, max, seed, parse_dtype(dtype));
}

Value NetBuilder::fill_constant(const DimList& shape,
                                const std::variant<Scalar, std::string>& value,
                                const std::string& name, const std::string& dtype,
                                bool /*force_cpu*/) {
  return named(fill_constant(shape, value, parse_dtype(dtype)), name);
}

Value NetBuilder::fill_named(const Shape& shape, const std::variant<Scalar, std::string>& value,
                             const std::string& name) {
  const std::optional<DType> dtype = find_dtype(name);
  return named(fill_constant(shape, value, dtype), dtype ? "" : name);
}

Value NetBuilder::constant_named(const Tensor& tensor, const std::string& name,
                                 const std::string& dtype) {
  return named(constant(dtype.empty() ? tensor : tensor.cast(parse_dtype(dtype))), name);
}

Tensor NetBuilder::stacked(const std::vector<Tensor>& parts) {
  if (parts.empty()) throw ShapeError("constant: an empty list of lists has no shape");
  Ints shape = parts[0].shape();
  shape.insert(shape.begin(), std::ssize(parts));
  Tensor whole(parts[0].dtype(), shape);
  auto* next = static_cast<std::byte*>(whole.data());
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape())
      fail<ShapeError>("constant: the lists differ in shape: {} and {}", parts[0], part);
    next = std::copy_n(static_cast<const std::byte*>(part.data()), part.bytes(), next);
  }
  return whole;
}

Value NetBuilder::softmax(const Value& x, const IntList& axes, const std::string& mode,
                          const std::string& /*data_format*/) {
  if (mode != "fast" && mode != "accurate")
    fail<ShapeError>("softmax: the mode is \"{}\", but must be \"fast\" or \"accurate\"", mode);
  return softmax(x, axes);
}

}  // namespace cinter
