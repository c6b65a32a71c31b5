#include "hlir/reference/interpreter.h"

#include <cmath>
#include <numeric>

#include "hlir/tracing/splits.h"
#include "lang/index/tabulate.h"
#include "lang/loops/module.h"
#include "runtime/call/cancellation.h"
#include "runtime/call/executable.h"

namespace cinter::hlir {
namespace {

/// Setting a node up costs as much as this many elements.
constexpr double kStepsPerNode = 64;

bool is_size(lang::SymbolId id) { return kind_of(id) >= lang::SymbolKind::variable; }

Shape shape_of(const Tensor& tensor) { return {tensor.shape().begin(), tensor.shape().end()}; }

lang::Grid grid_over(const Shape& shape, std::span<const Tensor> lookups = {}) {
  lang::Grid grid;
  const Indices symbols = coordinates(shape);
  for (size_t d = 0; d < shape.size(); ++d) grid.add_axis(symbols[d], lang::offset_of(shape[d]));
  for (size_t n = 0; n < lookups.size(); ++n) {
    const auto values = lookups[n].values<int64_t>();
    grid.add_table(lookup(n), {values.begin(), values.end()});
  }
  return grid;
}

/// Where in `tensor` the map sends each position of its domain.
Ints positions(const IndexMap& map, const Tensor& tensor, std::span<const Tensor> lookups = {}) {
  return grid_over(map.domain, lookups).tabulate(flatten(shape_of(tensor), map.indices));
}

Scalar combined(Combine combine, const Scalar& a, const Scalar& b) {
  return lang::evaluate(op_of(combine), std::array{a, b}, a.dtype());
}

template <class Number>
void contract(const Contraction& op, const Tensor& a, const Tensor& b, Tensor& result) {
  std::map<char, int64_t> sizes;
  for (size_t d = 0; d < op.left.size(); ++d) sizes[op.left[d]] = a.shape()[d];
  for (size_t d = 0; d < op.right.size(); ++d) sizes[op.right[d]] = b.shape()[d];
  std::string summed;
  for (const auto& entry : sizes) {
    if (!contains(op.result, entry.first)) summed += entry.first;
  }
  const auto offsets = [&](const std::string& over, const std::string& labels, const Tensor& x) {
    const Shape domain = transformed(over, [&](char label) { return Dim(sizes[label]); });
    const auto pick = [&](const Indices& at) {
      return transformed(labels,
                         [&](char l) { return contains(over, l) ? at[over.find(l)] : Index(0); });
    };
    return positions(IndexMap(domain, pick), x);
  };
  const Tensor wide_a = a.cast(dtype_of<Number>());
  const Tensor wide_b = b.cast(dtype_of<Number>());
  const auto x = wide_a.values<Number>();
  const auto y = wide_b.values<Number>();
  const Ints x_start = offsets(op.result, op.left, a), x_step = offsets(summed, op.left, a);
  const Ints y_start = offsets(op.result, op.right, b), y_step = offsets(summed, op.right, b);
  for (int64_t n = 0; n < result.size(); ++n) {
    Number sum = 0;
    for (size_t k = 0; k < x_step.size(); ++k)
      sum += x[x_start[n] + x_step[k]] * y[y_start[n] + y_step[k]];
    result.set(n, sum);
  }
}

/// Fills `out`, which has the result's type.
struct Kernels {
  const std::vector<Tensor>& in;
  Tensor& out;

  void operator()(const Iota& op) const {
    std::ranges::copy(grid_over(op.map.domain).tabulate(op.map.indices[0]),
                      out.values<int64_t>().begin());
  }

  void operator()(const Map& op) const {
    std::vector<Scalar> operands(in.size());
    for (int64_t n = 0; n < out.size(); ++n) {
      for (size_t k = 0; k < in.size(); ++k) operands[k] = in[k].at(n);
      out.set(n, lang::evaluate(op.op, operands, out.dtype()));
    }
  }

  void operator()(const Reindex& op) const { (*this)(Gather{op.map}); }

  void operator()(const Gather& op) const {
    const Shape& shape = op.map.domain;
    grid_over(shape, std::span(in).subspan(1))
        .move(in[0], flatten(shape_of(in[0]), op.map.indices), out,
              flatten(shape, coordinates(shape)));
  }

  void operator()(const Concat& op) const {
    int64_t start = 0;
    for (const Tensor& part : in) {
      const Shape shape = shape_of(part);
      Indices shifted = coordinates(shape);
      shifted[op.axis] = shifted[op.axis] + start;
      grid_over(shape).move(part, flatten(shape, coordinates(shape)), out,
                            flatten(shape_of(out), shifted));
      start += part.shape()[op.axis];
    }
  }

  void operator()(const Scatter& op) const {
    out = in[0].clone();
    const Ints targets = positions(op.map, out, std::span(in).subspan(2));
    if (!op.combine) return lang::move_elements(in[1], {}, out, targets);
    for (int64_t n = 0; n < in[1].size(); ++n)
      out.set(targets[n], combined(*op.combine, out.at(targets[n]), in[1].at(n)));
  }

  void operator()(const Reduce& op) const {
    const DType wide = is_float(out.dtype()) ? DType::f64 : out.dtype();
    const IndexMap kept(shape_of(in[0]), [&](Indices at) {
      for (auto axis = op.axes.rbegin(); axis != op.axes.rend(); ++axis)
        at.erase(at.begin() + *axis);
      return at;
    });
    std::vector<Scalar> totals(out.size(), identity_of(op.combine, wide));
    int64_t n = 0;
    for (const int64_t target : positions(kept, out))
      totals[target] = combined(op.combine, totals[target], in[0].at(n++).cast(wide));
    for (n = 0; n < out.size(); ++n) out.set(n, totals[n]);
  }

  void operator()(const Contraction& op) const {
    (is_float(out.dtype()) ? contract<double> : contract<uint64_t>)(op, in[0], in[1], out);
  }

  void operator()(const Sort& op) const {
    const auto less = [](const Scalar& a, const Scalar& b) {
      if (std::isnan(b.real())) return !std::isnan(a.real());
      return lang::evaluate(ScalarOp::lt, std::array{a, b}, DType::boolean).integer() != 0;
    };
    const int64_t length = out.shape().back();
    for (int64_t start = 0; start < out.size(); start += length) {
      const auto row = out.values<int64_t>().subspan(start, length);
      std::iota(row.begin(), row.end(), 0);
      std::ranges::stable_sort(row, [&](int64_t a, int64_t b) {
        if (op.descending) std::swap(a, b);
        return less(in[0].at(start + a), in[0].at(start + b));
      });
    }
  }

  void operator()(const Check& op) const {
    out = in[0].cast(DType::i64);
    for (const int64_t value : out.values<int64_t>()) {
      if (value < lang::offset_of(op.bounds.low) || value > lang::offset_of(op.bounds.high))
        throw InputError(runtime::fault_message(op.bounds.message, value));
    }
  }

  void operator()(const Range&) const {
    std::iota(out.values<int64_t>().begin(), out.values<int64_t>().end(), 0);
  }

  template <class Other>
  void operator()(const Other&) const {
    CINTER_ASSERT(!"an op that Interpreter::run handles itself");
  }
};

/// Copies what direction `d` of `directions` owns of one row.
void copy_row(const Tensor& from, int64_t from_row, Tensor& to, int64_t to_row, int64_t d,
              int64_t directions) {
  if (from.size() == 0) return;
  const int64_t bytes = from.bytes() / from.shape()[0] / directions;
  std::memcpy(static_cast<std::byte*>(to.data()) + (to_row * directions + d) * bytes,
              static_cast<const std::byte*>(from.data()) + (from_row * directions + d) * bytes,
              bytes);
}

Tensor one_row_like(const Tensor& tensor) {
  Ints shape = tensor.shape();
  shape[0] = 1;
  return {tensor.dtype(), shape};
}

}  // namespace

void Interpreter::bind(const Value& value, Tensor tensor) {
  if (tensor.dtype() != value.dtype() || tensor.rank() != value.rank()) {
    fail<InputError>("{} is {}, not {}", describe(value.node()->op), tensor, value);
  }
  for (int d = 0; d < value.rank(); ++d) {
    const Dim dim = sizes_(value.dim(d));
    const Index open = dim - lang::offset_of(dim);
    if (lang::atom_of(open) != nullptr) bind(open, tensor.shape()[d] - lang::offset_of(dim));
    if (sizes_(dim) != tensor.shape()[d]) {
      fail<InputError>("{} is {}, not {}", describe(value.node()->op), tensor, value);
    }
  }
  known_.insert_or_assign(value, std::move(tensor));
}

void Interpreter::bind(const Index& size, int64_t value) { sizes_.bind(size, value); }

void Interpreter::bind(const Graph& graph, const Tensors& inputs) {
  bind(lang::run_seed(), 0);
  for (const Value& input : graph.inputs) {
    const Input& op = *as<Input>(input);
    const auto given = inputs.find(op.name);
    if (given == inputs.end()) fail<InputError>("input \"{}\" is missing", op.name);
    const Tensor& tensor = given->second;
    if (op.part == Input::Part::values) {
      bind(input, tensor);
    } else if (op.part == Input::Part::offsets) {
      const Tensor* ragged = ragged_among(op.split, inputs);
      const Ints offsets = ragged != nullptr ? ragged->offsets() : Ints{0, tensor.shape()[0]};
      bind(input, Tensor::from({std::ssize(offsets)}, offsets));
    } else {
      for (int n = 0; n < input.rank(); ++n) bind(input.dim(n), tensor.at(n).integer() + 1);
    }
  }
}

int64_t Interpreter::resolve(const Index& size) { return specialise(sizes_(size)); }

Tensor Interpreter::earn(Tensor source) {
  if (steps_left_) *steps_left_ += static_cast<double>(source.size() * kStepsPerElement);
  return source;
}

void Interpreter::pay(double steps) {
  if (steps_left_ && (*steps_left_ -= steps) < 0)
    throw UnsupportedError("a shape or a setting that takes too much work to compute");
}

void Interpreter::spend(const NodePtr& node) {
  if (!steps_left_) return;
  // A loop over an empty tensor may still count through its other dims.
  const auto positions = [&](const Shape& shape) {
    double count = 1;
    for (const Dim& dim : shape) count *= static_cast<double>(std::max<int64_t>(resolve(dim), 1));
    return count;
  };
  double steps = 0;
  for (const Type& type : node->types) steps += positions(type.shape);
  if (const auto* op = std::get_if<Contraction>(&node->op)) {
    std::map<char, Dim> summed;
    for (const auto& [n, labels] : {std::pair(0, op->left), std::pair(1, op->right)}) {
      for (size_t d = 0; d < labels.size(); ++d) {
        if (!contains(op->result, labels[d])) summed[labels[d]] = node->operands[n].shape()[d];
      }
    }
    steps *= positions(transformed(summed, [](const auto& entry) { return entry.second; }));
  }
  if (const auto* op = std::get_if<Scan>(&node->op)) steps += kStepsPerNode * positions({op->rows});
  pay(steps + kStepsPerNode);
}

std::vector<Tensor> Interpreter::evaluate(const Values& values) {
  for (const NodePtr& node :
       nodes_behind(values, [&](const Value& x) { return known_.contains(x); })) {
    std::vector<Tensor> results = run(node);
    for (size_t n = 0; n < results.size(); ++n)
      known_.emplace(Value(node, n), std::move(results[n]));
  }
  return transformed(values, [&](const Value& value) { return known_.at(value); });
}

std::vector<Tensor> Interpreter::run(const Graph& graph) {
  for (const Value& effect : graph.effects) evaluate({effect});
  return evaluate(graph.output_values());
}

std::vector<Tensor> Interpreter::run(const NodePtr& node) {
  const Value first(node);
  if (const auto* constant = as<Constant>(first)) return {earn(constant->tensor)};
  if (as<Input>(first) != nullptr) return {earn(Trace::current().pin(first))};
  if (const auto* op = as<Named>(first)) {
    const OriginScope origin(node->origin);
    return evaluate(op->op->expand(node->operands));
  }
  auto operands = transformed(node->operands, [&](const Value& value) { return known_.at(value); });
  if (const auto* range = as<Range>(first)) bind(range->size, operands[0].at(0).integer());
  if (const auto* branch = as<Branch>(first)) return run_branch(*branch, operands);
  if (const auto* loop = as<Loop>(first)) return run_loop(*loop, std::move(operands));
  if (const auto* op = as<Define>(first)) {
    bind(op->size, op->formula ? resolve(*op->formula) : operands[0].at(0).integer());
    return {Tensor::scalar(resolve(op->size))};
  }
  spend(node);
  std::vector<Tensor> results;
  for (const Type& type : node->types) {
    results.emplace_back(type.dtype,
                         transformed(type.shape, [&](const Dim& dim) { return resolve(dim); }));
  }
  if (const auto* scan = as<Scan>(first))
    return run_scan(*scan, ScanOperands::of(*scan, node->operands), std::move(results));
  if (const auto* call = as<Extern>(first)) {
    append(operands, results);
    runtime::Frame frame{.threads = 1};
    runtime::routines().at(call->symbol)(
        &frame, transformed(operands, [](Tensor tensor) { return tensor.data(); }).data(),
        transformed(call->integers, [&](const Index& index) { return resolve(index); }).data());
    return results;
  }
  // Outside a run, the sizes that the op mentions come from the trace's sample.
  for (const Index& index : indices_in(node->op)) {
    lang::for_each_atom(sizes_(index), [&](const lang::Atom& atom) {
      if (atom->kind == lang::AtomNode::Kind::symbol && is_size(atom->id))
        bind(lang::index_of(atom), resolve(lang::index_of(atom)));
    });
  }
  std::visit(Kernels{operands, results[0]}, substitute(node->op, sizes_));
  return results;
}

/// One sequence at a time, so that it owes nothing to how generated code batches them.
std::vector<Tensor> Interpreter::run_scan(const Scan& scan, const ScanOperands& given,
                                          std::vector<Tensor> results) {
  const int64_t batch = resolve(scan.batch);
  const auto directions = std::ssize(scan.directions);
  const Tensor* offsets = given.lengths ? &known_.at(given.lengths->offsets) : nullptr;
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t start = offsets != nullptr ? offsets->at(b).integer() : b;
    const int64_t length =
        offsets != nullptr ? offsets->at(b + 1).integer() - start : resolve(scan.steps);
    std::vector<Tensor> states;
    for (const auto& state : given.states) {
      const Tensor& initial = known_.at(state.operand);
      copy_row(initial, b, states.emplace_back(one_row_like(initial)), 0, 0, 1);
    }
    for (int64_t t = 0; t < length; ++t) {
      const auto row = [&](int64_t d) {
        const int64_t position = scan.directions[d] == Direction::forward ? t : length - 1 - t;
        return start + position * (scan.ragged ? 1 : batch);
      };
      Interpreter step = inner();
      step.bind(given.step, Tensor::scalar(t));
      for (const auto& [parameter, operand] : given.inputs) {
        Tensor input = one_row_like(known_.at(operand));
        for (int64_t d = 0; d < directions; ++d)
          copy_row(known_.at(operand), row(d), input, 0, d, directions);
        step.bind(parameter, input);
      }
      for (size_t n = 0; n < states.size(); ++n) step.bind(given.states[n].parameter, states[n]);
      for (const auto& [parameter, operand] : given.invariants)
        step.bind(parameter, known_.at(operand));
      const std::vector<Tensor> next = step.evaluate(scan.body->output_values());
      std::copy_n(next.begin(), scan.states, states.begin());
      for (size_t n = scan.states; n < next.size(); ++n) {
        for (int64_t d = 0; d < directions; ++d)
          copy_row(next[n], 0, results[n], row(d), d, directions);
      }
    }
    for (size_t n = 0; n < scan.states; ++n) copy_row(states[n], 0, results[n], b, 0, 1);
  }
  return results;
}

Interpreter Interpreter::inner() const {
  Interpreter other;
  other.sizes_ = sizes_;
  other.steps_left_ = steps_left_;
  return other;
}

std::vector<Tensor> Interpreter::run_branch(const Branch& branch,
                                            const std::vector<Tensor>& operands) {
  const Graph& body = *branch.bodies[resolve(branch.condition) > 0 ? 0 : 1];
  Interpreter side = inner();
  for (size_t n = 0; n < operands.size(); ++n) side.known_.emplace(body.inputs[n], operands[n]);
  std::vector<Tensor> results = side.run(body);
  for (size_t n = 0; n < results.size(); ++n) {
    for (int d = 0; d < results[n].rank(); ++d) {
      const Dim& dim = branch.results[n].shape[d];
      if (contains(branch.defines, dim)) bind(dim, results[n].shape()[d]);
    }
  }
  return results;
}

std::vector<Tensor> Interpreter::run_loop(const Loop& loop, std::vector<Tensor> operands) {
  const Graph& body = *loop.bodies[0];
  for (const Loop::Carried& each : loop.carried) bind(each.size, resolve(each.first));
  for (bool goes_on = resolve(loop.enters) > 0; goes_on;) {
    if (runtime::is_cancelled()) throw CancelledError(runtime::kCancelled);
    pay(kStepsPerNode);
    Interpreter step = inner();
    step.bind(loop.counter, resolve(loop.carried[0].size));
    for (size_t n = 0; n < operands.size(); ++n) step.known_.emplace(body.inputs[n], operands[n]);
    std::ranges::move(step.run(body), operands.begin());
    goes_on = step.resolve(loop.repeats) > 0;
    for (const Loop::Carried& each : loop.carried) bind(each.size, step.resolve(each.next));
  }
  operands.resize(loop.results.size());
  return operands;
}

bool mentions_open_size(const Op& op) {
  return std::ranges::any_of(indices_in(op), [](const Index& index) {
    return std::ranges::any_of(lang::symbols_in(index), is_size);
  });
}

Tensors interpret(const Graph& graph, const Tensors& inputs) {
  Interpreter interpreter;
  interpreter.bind(graph, inputs);
  const std::vector<Tensor> values = interpreter.run(graph);
  Tensors outputs;
  for (size_t n = 0; n < values.size(); ++n) outputs.emplace(graph.outputs[n].name, values[n]);
  return outputs;
}

}  // namespace cinter::hlir
