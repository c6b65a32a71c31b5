#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

template <class T>
T only(const std::vector<T>& list, const std::string& name) {
  if (list.size() != 1) fail<ShapeError>("{} must be one number, not {}", name, list.size());
  return list[0];
}

template <class T>
std::vector<Scalar> scalars(const std::vector<T>& list) {
  return {list.begin(), list.end()};
}

int64_t count_of(const formats::PaddleOp::Slots& slots) {
  int64_t count = 0;
  for (const auto& [slot, names] : slots) count += std::ssize(names);
  return count;
}

}  // namespace

bool Entry::reads(const std::string& slot) const {
  const auto names_it = [&](const std::string& word) {
    return word.substr(0, word.find(':')) == slot;
  };
  return std::ranges::any_of(formats::words_of(inputs), names_it) ||
         frontend::has_word(attributes, slot);
}

OpNode::OpNode(const Entry& entry, const formats::PaddleOp& op,
               std::map<std::string, Values> inputs, const Variables& variables)
    : op(op),
      variables(variables),
      results(count_of(op.outputs)),
      attributes_(op.attributes),
      inputs_(std::move(inputs)) {
  for (const std::string& word : formats::words_of(entry.inputs)) {
    const size_t colon = word.find(':');
    if (colon != std::string::npos && !is_tensor(word.substr(colon + 1)))
      inputs_[word.substr(colon + 1)] = this->inputs(word.substr(0, colon));
  }
}

Value OpNode::input(const std::string& slot) const {
  const Values values = inputs(slot);
  if (values.size() != 1)
    fail<ShapeError>("input {} must be one tensor, not {}", slot, values.size());
  return values[0];
}

int64_t OpNode::integer(const std::string& name, std::optional<int64_t> fallback) const {
  if (is_tensor(name)) return only(integers(name), name);
  return fallback ? attributes_.integer(name, *fallback) : attributes_.integer(name);
}

double OpNode::real(const std::string& name, std::optional<double> fallback) const {
  if (is_tensor(name)) return only(numbers(name), name).real();
  return fallback ? attributes_.real(name, *fallback) : attributes_.real(name);
}

std::string OpNode::text(const std::string& name, const std::string& fallback) const {
  if (is_tensor(name)) fail<FileError>("attribute \"{}\" is not a string", name);
  return attributes_.text(name, fallback);
}

DType OpNode::dtype(const std::string& name, DType fallback) const {
  const int64_t code = integer(name, -1);
  return code == -1 ? fallback : formats::paddle_dtype(code);
}

std::vector<Scalar> OpNode::numbers(const std::string& name) const {
  std::vector<Scalar> all;
  for (const Value& part : inputs(name)) {
    const Tensor tensor = known_tensor(part);
    for (int64_t n = 0; n < tensor.size(); ++n) all.push_back(tensor.at(n));
  }
  if (is_tensor(name) || !has(name)) return all;
  const formats::Attribute& value = attributes_.all().at(name);
  if (const auto* whole = std::get_if<int64_t>(&value)) return {*whole};
  if (const auto* real = std::get_if<double>(&value)) return {*real};
  if (const auto* list = std::get_if<Ints>(&value)) return scalars(*list);
  return scalars(attributes_.reals(name));
}

Ints OpNode::integers(const std::string& name) const {
  return transformed(numbers(name), std::mem_fn(&Scalar::integer));
}

Indices OpNode::indices(const std::string& name) const {
  Indices all;
  for (const Value& part : inputs(name)) append(all, computed_indices(part));
  if (!is_tensor(name)) append(all, integers(name));
  return all;
}

Indices OpNode::sizes(const std::string& name) const {
  Indices all;
  for (const Value& part : inputs(name)) append(all, computed_sizes(part));
  return is_tensor(name) ? all : indices(name);
}

Indices OpNode::early_sizes(const std::string& name) const {
  Indices all;
  for (const Value& part : inputs(name)) append(all, known_sizes(part));
  return is_tensor(name) ? all : indices(name);
}

Dim OpNode::size(const std::string& name, int64_t fallback) const {
  return has(name) ? only(sizes(name), name) : Dim(fallback);
}

Operand OpNode::number(const std::string& name, Scalar fallback, DType dtype) const {
  Operand result = 0;
  if (is_tensor(name)) {
    const Value scalar = reshape(input(name), {});
    result.number = uniform_value(scalar);
    if (!result.number) return cast(scalar, dtype);
  } else {
    result.number = has(name) ? only(numbers(name), name) : fallback;
  }
  return result;
}

bool has_channels_last(const OpNode& n, const std::string& attribute) {
  const std::string layout = n.text(attribute, "NCHW");
  if (frontend::has_word("NLC NWC NHWC NDHWC", layout)) return true;
  if (frontend::has_word("NC NCL NCW NCHW NCDHW AnyLayout", layout)) return false;
  fail<ShapeError>("{} is \"{}\", which is no layout", attribute, layout);
}

Value with_channels_first(const Value& x, const OpNode& n, const std::string& attribute,
                          const std::function<Value(const Value&)>& function) {
  if (!has_channels_last(n, attribute)) return function(x);
  return move_axis(function(move_axis(x, -1, 1)), 1, -1);
}

std::string name_of(const formats::PaddleOp& op) {
  const auto entry = operators().find(op.type);
  std::string first;
  for (const auto& [slot, names] : op.outputs) {
    if (names.empty()) continue;
    if (first.empty() || (entry != operators().end() && entry->second.outputs.starts_with(slot)))
      first = names[0];
  }
  return first;
}

const std::map<std::string_view, Entry>& operators() {
  static const auto kTable = [] {
    std::map<std::string_view, Entry> table;
    for (const Entries& family :
         {activation_operators(), array_operators(), constant_operators(), control_operators(),
          image_operators(), layer_operators(), math_operators(), quantized_operators(),
          random_operators(), selection_operators(), sequence_operators(), tensor_operators()}) {
      for (const Entry& entry : family) table.emplace(entry.op, entry);
    }
    return table;
  }();
  return kTable;
}

}  // namespace cinter::paddle
