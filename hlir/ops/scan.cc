#include "hlir/ops/scan.h"

#include <unordered_set>
#include <utility>

#include "hlir/ops/indexing.h"
#include "runtime/routines/sequences.h"

namespace cinter::hlir {
namespace {

Shape with_rows(Shape shape, const Dim& rows) {
  if (shape.empty())
    fail<ShapeError>("the inputs, states and outputs of a scan need a dim of rows");
  shape[0] = rows;
  return shape;
}

Value parameter(const std::string& name, Type type) {
  return make(Input{name, std::move(type)}, {});
}

/// Whether row `b` of the node's result comes from row `b` of its operands, and from nothing else.
bool keeps_rows_apart(const NodePtr& node, const Dim& running) {
  const Value result(node);
  const auto has_rows = [&](const Value& x) { return lang::mentions(x.shape(), running); };
  if (!has_rows(result)) return std::ranges::none_of(node->operands, has_rows);
  if (result.dim(0) != running || lang::mentions(with_rows(result.shape(), 1), running))
    return false;
  const Index row = coordinates({running})[0];
  return std::visit(
      [&]<class Primitive>(const Primitive& op) {
        if constexpr (requires { op.map; }) {
          Indices others = op.map.indices;
          if (!node->operands.empty() && has_rows(node->operands[0])) {
            if (std::exchange(others[0], 0) != row) return false;
          }
          return !lang::mentions(others, running) && !lang::mentions(others, row);
        } else if constexpr (std::is_same_v<Primitive, Contraction>) {
          const auto leads = [&](size_t n, const std::string& labels) {
            return !has_rows(node->operands[n]) || labels[0] == op.result[0];
          };
          return leads(0, op.left) && leads(1, op.right);
        } else {
          return true;
        }
      },
      node->op);
}

bool is_in_step(const NodePtr& node, const Dim& running,
                const std::function<bool(const Value&)>& varies) {
  return lang::mentions(node->types[0].shape, running) ||
         std::ranges::any_of(node->operands, varies);
}

ScanOperands::Lengths lengths_of(const Sequences& sequences) {
  const Dim blocks = lang::ceil_div(sequences.batch, runtime::kSequencesPerBlock);
  const Dim most = lang::upper_bound(sequences.rows + blocks);
  const Values found = make_all(Extern{"cinter_order_sequences",
                                       {sequences.batch},
                                       {{DType::i64, {sequences.batch}},
                                        {DType::i64, {most, int{runtime::kStepFields}}},
                                        {DType::i64, {}}}},
                                {sequences.offsets});
  return {sequences.offsets, found[0], found[1],
          make(Range{lang::variable("steps", most + 1)}, {found[2]})};
}

}  // namespace

Sequences Sequences::of(const Values& all) {
  return ragged(Trace::current().offsets_of(all), all.at(0).dim(0));
}

Value Sequences::starts() const { return narrow(offsets, 0, 0, batch); }
Value Sequences::lengths() const { return narrow(offsets, 0, 1, batch) - starts(); }

StepResults scan(const Sequences& sequences, const std::vector<Direction>& directions,
                 const Values& inputs, const Values& initial_states,
                 const std::function<StepResults(const StepInputs&)>& step) {
  // A size of its own keeps the rows apart from everything else that happens to be as long.
  const Dim running = lang::variable("running");
  StepInputs given{parameter("step", {DType::i64, {}}), {}, {}};
  ScanOperands operands{given.number};
  for (const Value& x : inputs) {
    given.inputs.push_back(parameter("input", {x.dtype(), with_rows(x.shape(), running)}));
    operands.inputs.push_back({given.inputs.back(), conform(x, with_rows(x.shape(), sequences.rows),
                                                            "an input of the scan")});
  }
  for (const Value& x : initial_states) {
    given.states.push_back(parameter("state", {x.dtype(), with_rows(x.shape(), running)}));
    operands.states.push_back(
        {given.states.back(),
         conform(x, with_rows(x.shape(), sequences.batch), "the initial state")});
  }
  auto [results, outputs] = step(given);
  if (results.size() != given.states.size()) {
    fail<ShapeError>("the step returns {} states, not {}", results.size(), given.states.size());
  }
  for (size_t n = 0; n < results.size(); ++n) {
    if (results[n].dtype() != given.states[n].dtype()) {
      fail<ShapeError>("the step turns a state of {} into {}", given.states[n], results[n]);
    }
    results[n] = conform(results[n], given.states[n].shape(), "the next state");
  }
  for (const Value& output : outputs) {
    if (output.rank() == 0 || output.dim(0) != running) {
      fail<ShapeError>("an output of the step must have a row for each sequence, but is {}",
                       output);
    }
  }
  append(results, outputs);
  if (results.empty()) fail<ShapeError>("the step returns nothing");

  if (sequences.offsets) operands.lengths = lengths_of(sequences);
  const Dim steps = operands.lengths ? operands.lengths->range.dim(0) : sequences.steps;
  const Values all = close_scan({.directions = directions,
                                 .running = running,
                                 .batch = sequences.batch,
                                 .steps = steps,
                                 .rows = sequences.rows},
                                operands, results);
  const auto first_output = all.begin() + std::ssize(initial_states);
  return {{all.begin(), first_output}, {first_output, all.end()}};
}

Values expand_dependents(const Values& values, const std::function<bool(const NodePtr&)>& source) {
  std::unordered_set<Value> varying;
  return expand_named(values, [&](const NodePtr& node) {
    const auto varies = [&](const Value& x) { return varying.contains(x); };
    if (std::ranges::none_of(node->operands, varies) && !source(node)) return false;
    for (const Value& result : results_of(node)) varying.insert(result);
    return true;
  });
}

Values close_scan(Scan how, ScanOperands given, const Values& results) {
  given.invariants.clear();
  const Values parameters = given.parameters();
  std::unordered_map<Value, Value> inside, captured;
  for (const Value& each : parameters) inside[each] = each;
  const auto varies = [&](const Value& x) { return inside.contains(x); };
  const auto capture = [&](const Value& x) {
    if (varies(x)) return inside[x];
    if (!captured.contains(x)) {
      captured[x] = parameter("invariant", type_of(x));
      given.invariants.push_back({captured[x], x});
    }
    return captured[x];
  };
  // Named ops expand first, so that what they do to their weights stays outside too.
  const Values expanded = expand_dependents(results, [&](const NodePtr& node) {
    return varies(Value(node)) || lang::mentions(node->types[0].shape, how.running);
  });
  for (const NodePtr& node : nodes_behind(expanded)) {
    if (varies(Value(node)) || !is_in_step(node, how.running, varies)) continue;
    const Value first(node);
    if (as<Scan>(first) || calls_routine(first)) {
      fail<UnsupportedError>("the step of a scan cannot hold a {}", describe(node->op));
    }
    if (!keeps_rows_apart(node, how.running)) {
      fail<ShapeError>("the step of a scan must keep each sequence in its own row, but {} gives {}",
                       describe(node->op), first);
    }
    inside[first] = with_operands(node, transformed(node->operands, capture))[0];
  }
  std::vector<Output> outputs;
  for (const Value& result : expanded)
    outputs.push_back({outputs.size() < given.states.size() ? "state" : "output", capture(result)});
  how.body = std::make_shared<Graph>(Graph{given.parameters(), std::move(outputs)});
  how.inputs = given.inputs.size();
  how.states = given.states.size();
  how.ragged = given.lengths.has_value();
  return make_all(std::move(how), given.operands());
}

Values open_step(const Scan& scan, const ScanOperands& given, const Rule& rule,
                 std::unordered_map<Value, Value> replacements) {
  for (const auto& [parameter, operand] : given.invariants) replacements[parameter] = operand;
  return replace(scan.body->output_values(), std::move(replacements), rule);
}

Packing::Packing(const Dim& steps, const Dim& batch, const Value& lengths)
    : sequences_(Sequences::dense(steps, batch)) {
  if (!lengths) return;
  const Value valid = checked(conform(lengths, {batch}, "the sequence lengths"), 0, steps,
                              fmt::format("the sequence length {{}} is outside [0, {}]", steps));
  const Value ends = running_total(Combine::sum, valid, 0, Direction::forward);
  const Value offsets = concat({zeros({1}, DType::i64), ends}, 0);
  const Dim padded = steps * batch;
  const Value packed = make(Range{lang::variable("rows", padded + 1)}, {pick(offsets, 0, batch)});
  sequences_ = Sequences::ragged(offsets, packed.dim(0), steps);
  // Every step writes its number to its packed row. The padding goes to a spare one at the end.
  const Value step = iota({steps, batch});
  const Value target = select(step < valid, sequences_.starts() + step, size_value(padded));
  const Value number =
      iota({steps, batch}, [&](const Indices& at) { return at[0] * batch + at[1]; });
  source_ = take(put(zeros({padded + 1}, DType::i64), number, target, 0), packed, 0);
}

Value Packing::pack(const Value& padded) const {
  Shape shape(padded.shape().begin() + 1, padded.shape().end());
  shape[0] = sequences_.steps * sequences_.batch;
  const Value rows = reshape(padded, shape);
  return source_ ? take(rows, source_, 0) : rows;
}

Value Packing::unpack(const Value& rows) const {
  Shape shape = with_rows(rows.shape(), sequences_.steps * sequences_.batch);
  const Value all =
      source_ ? put(zeros(shape, rows.dtype()), rows, source_, 0, std::nullopt, true) : rows;
  shape[0] = sequences_.batch;
  shape.insert(shape.begin(), sequences_.steps);
  return reshape(all, shape);
}

Value running_total(Combine combine, const Value& x, int64_t axis, Direction direction,
                    bool exclusive) {
  const auto step = [&](const StepInputs& given) {
    const Value total = map(op_of(combine), {given.states[0], given.inputs[0]});
    return StepResults{{total}, {exclusive ? given.states[0] : total}};
  };
  return in_full_precision(x, [&](const Value& wide) {
    const Value rows = move_axis(wide, axis, 0);
    Shape one_row = rows.shape();
    one_row[0] = 1;
    const Value start = full(one_row, identity_of(combine, wide.dtype()));
    const auto totals = scan(Sequences::dense(rows.dim(0), 1), {direction}, {rows}, {start}, step);
    return move_axis(totals.outputs[0], 0, axis);
  });
}

}  // namespace cinter::hlir
