// The reference meaning of the primitives: one node at a time, in plain loops, with sums in
// float64. It folds constants and checks generated code. A compiled model never calls it.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

class Interpreter {
 public:
  Interpreter() = default;
  /// Throws `UnsupportedError` rather than take more steps than these, and `kStepsPerElement` for
  /// each element of a constant or a pinned input. So a small file cannot ask for endless work.
  explicit Interpreter(int64_t steps) : steps_left_(std::make_shared<double>(steps)) {}
  static constexpr int64_t kStepsPerElement = 1024;

  /// Gives a value its elements, and the open sizes in its shape theirs.
  void bind(const Value& value, Tensor tensor);
  void bind(const Index& size, int64_t value);
  /// Binds each of a graph's inputs, their offsets included.
  void bind(const Graph& graph, const Tensors& inputs);

  /// Evaluates whatever `values` need that is not yet known.
  std::vector<Tensor> evaluate(const Values& values);
  /// The same for a graph's effects, and then for its outputs, which it returns.
  std::vector<Tensor> run(const Graph& graph);

 private:
  std::vector<Tensor> run(const NodePtr& node);
  std::vector<Tensor> run_scan(const Scan& scan, const ScanOperands& given,
                               std::vector<Tensor> results);
  std::vector<Tensor> run_branch(const Branch& branch, const std::vector<Tensor>& operands);
  std::vector<Tensor> run_loop(const Loop& loop, std::vector<Tensor> operands);
  /// Knows the same sizes, and no values.
  Interpreter inner() const;
  int64_t resolve(const Index& size);
  Tensor earn(Tensor source);
  void pay(double steps);
  void spend(const NodePtr& node);

  /// Shared with inner ones, and null if there is no limit.
  std::shared_ptr<double> steps_left_;
  lang::Substitution sizes_;
  std::unordered_map<Value, Tensor> known_;
};

/// Whether the op's attributes have an open size, which the interpreter would have to be told.
bool mentions_open_size(const Op& op);

/// The graph's outputs, by name.
Tensors interpret(const Graph& graph, const Tensors& inputs);

}  // namespace cinter::hlir
