// The operators that hold graphs.
#include "hlir/control/control.h"

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Values import_if(const OpNode& n) {
  if (!is_tensor(n.input(0))) throw ShapeError("its condition is no tensor");
  return file_branch(
      n.input(0), [&] { return n.trace("then_branch", {}); },
      [&] { return n.trace("else_branch", {}); });
}

/// A loop whose body returns `lists` further values after its states. Returns the last states, and
/// then a list of all iterations' for each of those.
Values collecting_loop(Iteration first, const std::optional<Dim>& most, size_t lists,
                       const LoopBody& body) {
  const size_t count = first.states.size();
  first.states.resize(count + lists, list_of({}));
  return file_loop(first, most, [&](const Dim& counter, const Values& states) {
    Iteration next = body(counter, {states.begin(), states.end() - static_cast<ptrdiff_t>(lists)});
    for (size_t k = count; k < states.size(); ++k)
      next.states[k] = list_append(states[k], next.states[k]);
    return next;
  });
}

/// How many outputs the body has beyond the first `others`.
size_t collected(const OpNode& n, size_t others) {
  const size_t count = n.graph("body").outputs.size();
  if (count < others) fail<ShapeError>("its body returns {} values, but needs {}", count, others);
  return count - others;
}

Values traced_body(const OpNode& n, const Values& arguments) {
  Values results = n.trace("body", arguments);
  if (contains(results, Value())) throw ShapeError("an output of its body has no name");
  return results;
}

Values inputs_from(const OpNode& n, size_t first) {
  Values inputs;
  for (size_t k = first; k < n.inputs.size(); ++k) inputs.push_back(n.input(k));
  return inputs;
}

Values import_loop(const OpNode& n) {
  const Value most = n.optional_input(0), entry = n.optional_input(1);
  if (!is_tensor(most) || !is_tensor(entry)) throw ShapeError("its limits are no tensors");
  const Values initial = inputs_from(n, 2);
  const auto as_declared = [&](const Value& scalar, size_t number) {
    const auto& declared = n.graph("body").inputs;
    const bool is_vector =
        number < declared.size() && declared[number].shape.value_or(Shape()).size() == 1;
    return is_vector ? unsqueeze(scalar, {0}) : scalar;
  };
  const auto body = [&](const Dim& counter, const Values& states) {
    Values arguments = {as_declared(size_value(counter), 0), as_declared(full({}, true), 1)};
    append(arguments, states);
    const Values results = traced_body(n, arguments);
    if (!is_tensor(results[0])) throw ShapeError("its body's condition is no tensor");
    return Iteration{results[0], {results.begin() + 1, results.end()}};
  };
  std::optional<Dim> limit;
  if (most) limit = named_size(computed_indices(reshape(most, {}))[0]);
  Values results = collecting_loop({entry, initial}, limit, collected(n, 1 + initial.size()), body);
  for (Value& list : std::span(results).subspan(initial.size())) list = list_stack(list, 0);
  return results;
}

Values import_sequence_map(const OpNode& n) {
  const Dim length = list_length(n.input(0));
  const Values inputs = inputs_from(n, 0);
  for (const Value& x : inputs) {
    if (is_list(x) && !decide_equal(list_length(x), length))
      throw ShapeError("its sequences differ in length");
  }
  return collecting_loop({}, length, collected(n, 0), [&](const Dim& counter, const Values&) {
    const auto item = [&](const Value& x) { return is_list(x) ? list_at(x, counter) : x; };
    return Iteration{{}, traced_body(n, transformed(inputs, item))};
  });
}

/// A list attribute with an entry for each of `count` tensors.
Ints per_tensor(const OpNode& n, const std::string& attribute, size_t count) {
  const Ints list = n.integers(attribute, Ints(count, 0));
  if (list.size() != count) fail<ShapeError>("{} must have {} entries", attribute, count);
  return list;
}

/// The inputs from `first` on, as initial states and then sequences.
std::pair<Values, Values> scan_operands(const OpNode& n, int64_t first) {
  const int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(n.inputs) - first)
    fail<ShapeError>("it cannot scan {} of its {} inputs", scanned, n.inputs.size());
  const Values inputs = inputs_from(n, first);
  return {{inputs.begin(), inputs.end() - scanned}, {inputs.end() - scanned, inputs.end()}};
}

Value oriented(const Value& x, int64_t is_reversed) {
  return is_reversed != 0 ? reverse(x, {0}) : x;
}

/// Along dim 0 of the sequences. Returns the last states, and then the outputs by step.
Values scan_body(const OpNode& n, const Values& states, const Values& sequences) {
  const Dim steps = sequences[0].dim(0);
  for (const Value& x : sequences) {
    if (!decide_equal(x.dim(0), steps)) throw ShapeError("its sequences differ in length");
  }
  Values results = collecting_loop({{}, states}, steps, collected(n, states.size()),
                                   [&](const Dim& step, Values arguments) {
                                     for (const Value& x : sequences)
                                       arguments.push_back(pick(x, 0, step));
                                     return Iteration{{}, traced_body(n, arguments)};
                                   });
  for (Value& list : std::span(results).subspan(states.size())) list = list_stack(list, 0);
  return results;
}

/// At opset 8, every operand has a batch dim first, and outputs are zeros past a sequence's end.
Values import_batched_scan(const OpNode& n) {
  const auto [states, sequences] = scan_operands(n, 1);
  const Ints reversed = per_tensor(n, "directions", sequences.size());
  const Dim batch = sequences[0].dim(0), steps = sequences[0].dim(1);
  const auto row_of = [&](const Value& x, const Dim& row) {
    if (!decide_equal(x.dim(0), batch)) throw ShapeError("its inputs differ in their batch size");
    return pick(x, 0, row);
  };
  const auto one = [&, &states = states, &sequences = sequences](const Dim& row, const Values&) {
    const Dim length = n.optional_input(0) ? computed_sizes(row_of(n.input(0), row)).at(0) : steps;
    Values cut;
    for (const Value& x : sequences) {
      if (!decide_equal(x.dim(1), steps) || !decide_at_most(length, steps))
        throw ShapeError("its sequences differ in length");
      cut.push_back(oriented(narrow(row_of(x, row), 0, 0, length), reversed[cut.size()]));
    }
    Values results =
        scan_body(n, transformed(states, [&](const Value& x) { return row_of(x, row); }), cut);
    for (Value& output : std::span(results).subspan(states.size())) {
      Margins margins(output.rank());
      margins[0].after = steps - length;
      output = pad(output, margins);
    }
    return Iteration{{}, results};
  };
  return transformed(collecting_loop({}, batch, collected(n, 0), one),
                     [](const Value& list) { return list_stack(list, 0); });
}

Values import_scan(const OpNode& n) {
  if (n.opset < 9) return import_batched_scan(n);
  if (n.has("directions")) throw ShapeError("\"directions\" ended with opset 8");
  auto [states, sequences] = scan_operands(n, 0);
  Ints axes = per_tensor(n, "scan_input_axes", sequences.size());
  Ints reversed = per_tensor(n, "scan_input_directions", sequences.size());
  for (size_t k = 0; k < sequences.size(); ++k)
    sequences[k] = oriented(move_axis(sequences[k], axes[k], 0), reversed[k]);
  Values results = scan_body(n, states, sequences);
  const std::span outputs = std::span(results).subspan(states.size());
  axes = per_tensor(n, "scan_output_axes", outputs.size());
  reversed = per_tensor(n, "scan_output_directions", outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k)
    outputs[k] = move_axis(oriented(outputs[k], reversed[k]), 0, axes[k]);
  return results;
}

}  // namespace

Entries control_operators() {
  return {
      {"If", "else_branch then_branch", import_if, true},
      {"Loop", "body", import_loop, true},
      {"SequenceMap", "body", import_sequence_map, true},
      {"Scan",
       "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions",
       import_scan},
  };
}

}  // namespace cinter::onnx
