#include "hlir/graph/lineage.h"

namespace cinter::hlir {
namespace {

void inherit(Type& type, size_t dim, const Value& x, size_t from) {
  if (lineage_of(x).empty() || lineage_of(x)[from].empty()) return;
  type.lineage.resize(type.shape.size());
  unite(type.lineage[dim], lineage_of(x)[from]);
}

/// Visits each dim of the map's domain with each dim of `target` that it moves along.
void for_each_link(const IndexMap& map, const Shape& target,
                   const std::function<void(size_t in_domain, size_t in_target)>& visit) {
  const Indices at = coordinates(map.domain);
  for (size_t d = 0; d < at.size(); ++d) {
    for (size_t t = 0; t < target.size() && at[d] != 0; ++t) {
      if (lang::mentions(map.indices[t], at[d])) visit(d, t);
    }
  }
  // A single row has no coordinate.
  if (!at.empty() && !target.empty() && map.domain[0] == 1 && target[0] == 1) visit(0, 0);
}

struct LineageRules {
  const Values& in;
  std::vector<Type>& out;

  void dim_by_dim(std::span<const Value> operands) const {
    for (const Value& x : operands) inherit_lineage(out[0], x);
  }
  void read_through(const IndexMap& map) const {
    dim_by_dim(std::span(in).subspan(1));
    if (lineage_of(in[0]).empty()) return;
    for_each_link(map, in[0].shape(), [&](size_t d, size_t t) { inherit(out[0], d, in[0], t); });
  }

  void operator()(const Map&) const { dim_by_dim(in); }
  void operator()(const Concat&) const { dim_by_dim(in); }
  void operator()(const Sort&) const { dim_by_dim(in); }
  void operator()(const Check&) const { dim_by_dim(in); }
  void operator()(const Reindex& op) const { read_through(op.map); }
  void operator()(const Gather& op) const { read_through(op.map); }

  void operator()(const Scatter& op) const {
    inherit_lineage(out[0], in[0]);
    for_each_link(op.map, in[0].shape(), [&](size_t d, size_t t) {
      for (const Value& x : std::span(in).subspan(1)) inherit(out[0], t, x, d);
    });
  }

  void operator()(const Reduce& op) const {
    for (int axis = 0, kept = 0; axis < in[0].rank(); ++axis) {
      if (!contains(op.axes, axis)) inherit(out[0], kept++, in[0], axis);
    }
  }

  void operator()(const Contraction& op) const {
    for (const auto& [x, labels] : {std::pair(in[0], op.left), std::pair(in[1], op.right)}) {
      for (size_t d = 0; d < labels.size(); ++d) {
        if (contains(op.result, labels[d])) inherit(out[0], op.result.find(labels[d]), x, d);
      }
    }
  }

  /// Rows never mix in a step. Any other dim may end up in any that is as long.
  void operator()(const Scan& op) const {
    const ScanOperands given = ScanOperands::of(op, in);
    for (size_t result = 0; result < out.size(); ++result) {
      Type& type = out[result];
      type.lineage.clear();
      const auto take = [&](const Value& x, bool is_state) {
        if (is_state == (result < op.states) || !op.ragged) inherit(type, 0, x, 0);
        for (size_t d = 1; d < type.shape.size(); ++d) {
          for (int from = 1; from < x.rank(); ++from) {
            if (x.dim(from) == type.shape[d]) inherit(type, d, x, from);
          }
        }
      };
      for (const auto& input : given.inputs) take(input.operand, false);
      for (const auto& state : given.states) take(state.operand, true);
    }
  }

  /// The others have no rows from an operand, or state their results' types themselves.
  template <class Other>
  void operator()(const Other&) const {}
};

}  // namespace

const std::vector<InputSet>& lineage_of(const Value& x) {
  static const std::vector<InputSet> kNone;
  return x ? x.node()->types[x.result()].lineage : kNone;
}

void unite(InputSet& inputs, const InputSet& more) {
  inputs.resize(std::max(inputs.size(), more.size()));
  for (size_t n = 0; n < more.size(); ++n) inputs[n] = inputs[n] || more[n];
}

void infer_lineage(const Op& op, const Values& operands, std::vector<Type>& results) {
  std::visit(LineageRules{operands, results}, op);
}

void inherit_lineage(Type& type, const Value& x) {
  for (size_t d = 0; d < type.shape.size(); ++d) inherit(type, d, x, d);
}

}  // namespace cinter::hlir
