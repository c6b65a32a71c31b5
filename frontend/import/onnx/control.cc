// The operators that hold graphs.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Values import_if(const OpNode& n) {
  const Value condition = reshape(n.input(0), {});
  if (const auto known = known_condition(condition))
    return n.trace(*known ? "then_branch" : "else_branch", {});
  Values results = n.trace("then_branch", {});
  const Values others = n.trace("else_branch", {});
  if (results.size() != others.size()) throw ShapeError("its branches differ in their outputs");
  for (size_t k = 0; k < results.size(); ++k) {
    const auto same = [](const Dim& a, const Dim& b) { return decide_equal(a, b); };
    if (!std::ranges::equal(results[k].shape(), others[k].shape(), same))
      fail<UnsupportedError>("data that decides between {} and {}", results[k], others[k]);
    results[k] = select(condition, results[k], others[k]);
  }
  return results;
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
  const auto boundary = n.inputs.end() - scanned;
  return {{n.inputs.begin() + first, boundary}, {boundary, n.inputs.end()}};
}

/// States are [batch, ...], and sequences and outputs are [steps, batch, ...].
StepResults scan_body(const OpNode& n, const Values& states, const Values& sequences) {
  const Dim steps = sequences[0].dim(0);
  const Dim batch = sequences[0].dim(1);
  const Packing packing(steps, batch, {});
  const Values rows = transformed(sequences, [&](const Value& x) {
    if (!decide_equal(x.dim(0), steps) || !decide_equal(x.dim(1), batch))
      throw ShapeError("its sequences differ in length");
    return packing.pack(x);
  });
  StepResults results =
      scan(packing.sequences(), {Direction::forward}, rows, states, [&](const StepInputs& step) {
        Values arguments = step.states;
        append(arguments, step.inputs);
        const Values all =
            for_each_row(arguments, [&](const Values& row) { return n.trace("body", row); });
        if (all.size() < states.size()) throw ShapeError("its body returns too few states");
        const auto boundary = all.begin() + std::ssize(states);
        return StepResults{{all.begin(), boundary}, {boundary, all.end()}};
      });
  for (Value& output : results.outputs) output = packing.unpack(output);
  return results;
}

/// At opset 8, every operand has a batch dim first.
Values import_batched_scan(const OpNode& n) {
  if (n.optional_input(0)) throw UnsupportedError("sequence lengths");
  auto [states, sequences] = scan_operands(n, 1);
  const Ints reversed = per_tensor(n, "directions", sequences.size());
  for (size_t k = 0; k < sequences.size(); ++k)
    sequences[k] = reverse(move_axis(sequences[k], 1, 0), reversed[k] != 0 ? Ints{0} : Ints{});
  auto [results, outputs] = scan_body(n, states, sequences);
  for (const Value& output : outputs) results.push_back(move_axis(output, 0, 1));
  return results;
}

Values import_scan(const OpNode& n) {
  if (n.opset < 9) return import_batched_scan(n);
  if (n.has("directions")) throw ShapeError("\"directions\" ended with opset 8");
  auto [states, sequences] = scan_operands(n, 0);
  const auto oriented = [](const Value& x, int64_t flip) {
    return flip != 0 ? reverse(x, {0}) : x;
  };
  Ints axes = per_tensor(n, "scan_input_axes", sequences.size());
  Ints reversed = per_tensor(n, "scan_input_directions", sequences.size());
  for (Value& state : states) state = unsqueeze(state, {0});
  for (size_t k = 0; k < sequences.size(); ++k)
    sequences[k] = unsqueeze(oriented(move_axis(sequences[k], axes[k], 0), reversed[k]), {1});
  auto [results, outputs] = scan_body(n, states, sequences);
  axes = per_tensor(n, "scan_output_axes", outputs.size());
  reversed = per_tensor(n, "scan_output_directions", outputs.size());
  for (Value& state : results) state = pick(state, 0, 0);
  for (size_t k = 0; k < outputs.size(); ++k)
    results.push_back(move_axis(oriented(pick(outputs[k], 1, 0), reversed[k]), 0, axes[k]));
  return results;
}

}  // namespace

Entries control_operators() {
  return {
      {"If", "else_branch then_branch", import_if},
      {"Scan",
       "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions",
       import_scan},
  };
}

}  // namespace cinter::onnx
