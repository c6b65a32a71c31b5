#include "hlir/ops/scan.h"

namespace cinter::hlir {
namespace {

class Batcher {
 public:
  /// In index maps, `counter` stands for the row.
  explicit Batcher(Dim rows, std::optional<Dim> counter = std::nullopt)
      : rows_(std::move(rows)), counter_(std::move(counter)) {}

  void bind(const Value& row, const Value& all) { batched_[row] = all; }

  void visit(const NodePtr& node) {
    if (std::ranges::none_of(node->operands, [&](const Value& x) { return varies(x); }) &&
        !(counter_ && lang::mentions(indices_in(node->op), *counter_))) {
      return;
    }
    const OriginScope origin(node->origin);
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
                          [&](const auto&) {
                            fail<UnsupportedError>("a {} inside a step", describe(node->op));
                          }},
               op);
    bind(Value(node), make(std::move(op), std::move(operands)));
  }

  Values batched(const Values& values) {
    for (const NodePtr& node : nodes_behind(values)) visit(node);
    return transformed(values, [&](const Value& x) { return spread(x); });
  }

  /// With the dim of rows, whether it differs between them or not.
  Value spread(const Value& x) const {
    return varies(x) ? batched_.at(x) : broadcast_to(x, with_rows(x.shape()));
  }

 private:
  bool varies(const Value& x) const { return batched_.contains(x); }

  Shape with_rows(Shape shape) const {
    shape.insert(shape.begin(), rows_);
    return shape;
  }

  IndexMap with_rows(const IndexMap& map, bool target_has_rows) const {
    return {with_rows(map.domain), [&](const Indices& at) {
              Indices indices = map.apply({at.begin() + 1, at.end()});
              if (counter_) indices = lang::Substitution().bind(*counter_, at[0])(indices);
              if (target_has_rows) indices.insert(indices.begin(), at[0]);
              return indices;
            }};
  }

  Dim rows_;
  std::optional<Dim> counter_;
  std::unordered_map<Value, Value> batched_;
};

}  // namespace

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
