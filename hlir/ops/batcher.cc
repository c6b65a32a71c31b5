#include "hlir/ops/batcher.h"

#include "hlir/ops/scan.h"

namespace cinter::hlir {
namespace {

[[noreturn]] void refuse(const std::string& reason) {
  throw UnsupportedError(located("it cannot be batched, since " + reason));
}

}  // namespace

Values Batcher::batched(const Values& values) {
  for (const NodePtr& node : nodes_behind(values)) visit(node);
  return transformed(values, [&](const Value& x) { return spread(x); });
}

void Batcher::visit(const NodePtr& node) {
  if (std::ranges::none_of(node->operands, [&](const Value& x) { return varies(x); }) &&
      !(counter_ && lang::mentions(indices_in(node->op), *counter_))) {
    return;
  }
  const OriginScope origin(node->origin);
  if (const auto* scan = std::get_if<Scan>(&node->op)) {
    const Values results = batch_scan(*scan, node->operands);
    for (size_t n = 0; n < results.size(); ++n) bind(Value(node, n), results[n]);
    return;
  }
  Values operands = transformed(node->operands, [&](const Value& x) { return spread(x); });
  // A table or a weight that all rows share stays as it is.
  const auto keep_shared = [&](size_t n) {
    if (!varies(node->operands[n])) operands[n] = node->operands[n];
    return !varies(node->operands[n]);
  };
  Op op = node->op;
  std::visit(Overloaded{[](const Map&) {}, [](const Check&) {}, [](const Sort&) {},
                        [](Concat& each) { ++each.axis; },
                        [](Reduce& each) {
                          for (int& axis : each.axes) ++axis;
                        },
                        [&](Iota& each) { each.map = with_rows(each.map, false); },
                        [&](Reindex& each) { each.map = with_rows(each.map, !keep_shared(0)); },
                        [&](Gather& each) { each.map = with_rows(each.map, !keep_shared(0)); },
                        [&](Scatter& each) { each.map = with_rows(each.map, true); },
                        [&](Contraction& each) {
                          char label = '0';
                          while (contains(each.left + each.right, label)) ++label;
                          if (!keep_shared(0)) each.left = label + each.left;
                          if (!keep_shared(1)) each.right = label + each.right;
                          each.result = label + each.result;
                        },
                        [](const Extern& each) { refuse("it calls " + each.symbol); },
                        [](const Branch&) { refuse("it has a branch"); },
                        [](const Loop&) { refuse("it has a loop"); },
                        [](const auto&) { refuse("data decides a size"); }},
             op);
  bind(Value(node), make(std::move(op), std::move(operands)));
}

// The step is for any number of sequences, so it stays, and those of all rows become one batch.
Values Batcher::batch_scan(Scan scan, const Values& operands) const {
  ScanOperands given = ScanOperands::of(scan, operands);
  if (std::ranges::any_of(given.invariants, [&](const auto& each) { return varies(each.operand); }))
    refuse("every step of it reads the same computed tensor");
  if (given.lengths) {
    if (scan.batch != 1 || varies(given.lengths->offsets))
      refuse("its sequences may differ in length");
    given.lengths.reset();
    scan.ragged = false;
    scan.steps = scan.rows;
  }
  const Dim own = scan.batch, all = rows_ * own;
  const auto merged = [&](const Value& x, const Dim& steps) {
    Shape shape = x.shape();
    shape[0] = own;
    shape.insert(shape.begin(), {rows_, steps});
    const Value by_step = move_axis(reshape(spread(x), shape), 1, 0);
    shape = x.shape();
    shape[0] = steps * all;
    return reshape(by_step, shape);
  };
  for (auto& input : given.inputs) input.operand = merged(input.operand, scan.steps);
  for (auto& state : given.states) state.operand = merged(state.operand, 1);
  scan.batch = all;
  scan.rows = scan.steps * all;
  Values results = make_all(scan, given.operands());
  for (size_t n = 0; n < results.size(); ++n) {
    Shape shape = results[n].shape();
    shape[0] = n < scan.states ? own : scan.steps * own;
    results[n] = reindex(results[n], with_rows(shape), [&](Indices at) {
      at[1] = at[1] / own * all + at[0] * own + at[1] % own;
      return Indices(at.begin() + 1, at.end());
    });
  }
  return results;
}

Value Batcher::spread(const Value& x) const {
  return varies(x) ? batched_.at(x) : broadcast_to(x, with_rows(x.shape()));
}

Shape Batcher::with_rows(Shape shape) const {
  shape.insert(shape.begin(), rows_);
  return shape;
}

IndexMap Batcher::with_rows(const IndexMap& map, bool target_has_rows) const {
  return {with_rows(map.domain), [&](const Indices& at) {
            Indices indices = map.apply({at.begin() + 1, at.end()});
            if (counter_) indices = lang::Substitution().bind(*counter_, at[0])(indices);
            if (target_has_rows) indices.insert(indices.begin(), at[0]);
            return indices;
          }};
}

Values for_each_row(const Values& arguments, const std::function<Values(const Values&)>& function) {
  Batcher batcher(arguments.at(0).dim(0));
  const Values row = transformed(arguments, [&](const Value& x) {
    Value own = make(Input{"row", {x.dtype(), {x.shape().begin() + 1, x.shape().end()}}}, {});
    batcher.bind(own, x);
    return own;
  });
  return batcher.batched(expand_dependents(
      function(row), [&](const NodePtr& node) { return contains(row, Value(node)); }));
}

Values for_each_count(const Values& values, const Dim& counter, const Dim& count) {
  return Batcher(count, counter).batched(values);
}

}  // namespace cinter::hlir
