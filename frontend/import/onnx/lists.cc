// Sequences and optionals.
#include "hlir/control/lists.h"

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Index position_in(const OpNode& n, size_t input) {
  if (!is_tensor(n.input(input))) throw ShapeError("its position is no tensor");
  return computed_indices(reshape(n.input(input), {}))[0];
}

Value import_insert(const OpNode& n) {
  if (!n.optional_input(2)) return list_append(n.input(0), n.input(1));
  return list_insert(n.input(0), n.input(1), position_in(n, 2));
}

Value import_split(const OpNode& n) {
  const Value& x = n.input(0);
  const int axis = normalise_axis(n.integer("axis", 0), x.rank());
  const Value split = n.optional_input(1);
  if (!split) return list_of_slices(n.flag("keepdims", true) ? unsqueeze(x, {axis + 1}) : x, axis);
  if (split.rank() > 0) {
    require_rank(split, 1, "the lengths");
    return list_of_pieces(x, axis, split.dim(0), [&](const Index& position) {
      return computed_sizes(pick(split, 0, position))[0];
    });
  }
  const Dim length = computed_sizes(split)[0];
  if (!decide_at_most(1, length)) fail<ShapeError>("cannot split into lengths of {}", length);
  if (const auto count = lang::exact_quotient(x.dim(axis), length)) {
    Shape shape = x.shape();
    shape[axis] = length;
    shape.insert(shape.begin() + axis, *count);
    return list_of_slices(reshape(x, shape), axis);
  }
  return list_of_pieces(x, axis, lang::ceil_div(x.dim(axis), length), [&](const Index& position) {
    return named_size(min(length, x.dim(axis) - position * length));
  });
}

Value import_construct(const OpNode& n) {
  for (size_t k = 0; k < n.inputs.size(); ++k) n.input(k);
  return list_of(n.inputs);
}

}  // namespace

Entries list_operators() {
  using N = const OpNode&;
  return {
      {"SequenceEmpty", "dtype", [](N) { return list_of({}); }},
      {"SequenceConstruct", "", import_construct},
      {"SplitToSequence", "axis keepdims", import_split},
      {"SequenceLength", "", [](N n) { return size_value(list_length(n.input(0))); }, true},
      {"SequenceAt", "", [](N n) { return list_at(n.input(0), position_in(n, 1)); }, true},
      {"SequenceInsert", "", import_insert, true},
      {"SequenceErase", "",
       [](N n) { return list_erase(n.input(0), n.optional_input(1) ? position_in(n, 1) : -1); },
       true},
      {"ConcatFromSequence", "axis new_axis",
       [](N n) {
         return (n.flag("new_axis") ? list_stack : list_concat)(n.input(0), n.integer("axis"));
       },
       true},
      {"Optional", "type", [](N n) { return n.optional_input(0) ? n.input(0) : none(); }, true},
      {"OptionalHasElement", "",
       [](N n) { return has_value(n.optional_input(0) ? n.input(0) : none()); }, true},
      {"OptionalGetElement", "", [](N n) { return held_value(n.input(0)); }, true},
  };
}

}  // namespace cinter::onnx
