// The operations that everything else is made of. Only these have a shape rule, a reference
// implementation and a lowering.
#pragma once

#include <utility>

#include "cinter/lang/function.h"
#include "cinter/tensor.h"
#include "cinter/value.h"
#include "lang/expr/expr.h"
#include "runtime/call/abi.h"

namespace cinter::hlir {

using lang::Combine;
using lang::Direction;
using lang::ScalarOp;
using Indices = std::vector<Index>;
using Ints = std::vector<int64_t>;

struct Graph;

/// A flag for each of a trace's inputs, by position. Those past its end are unset.
using InputSet = std::vector<bool>;

/// The names of the inputs whose rows a value has. In a run it has the offsets of those that bring
/// some, which must agree. If none does, it is one sequence.
using Split = std::vector<std::string>;

struct Type {
  DType dtype;
  Shape shape;
  /// For each dim, or empty: the inputs whose rows run along it. See hlir/graph/lineage.h.
  std::vector<InputSet> lineage = {};

  std::string str() const { return fmt::format("{}[{}]", dtype, join(shape, ",")); }
  /// Lineage does not count. It is read before the passes, which therefore need not keep it.
  bool operator==(const Type& other) const { return dtype == other.dtype && shape == other.shape; }
};

/// The symbols for a position in a tensor of this shape. They are the same wherever the shape is,
/// and 0 where a dim is 1.
Indices coordinates(const Shape& shape);

/// The row-major position of an element.
Index flatten(const Shape& shape, const Indices& at);

/// A function from the positions of `domain` to subscripts.
struct IndexMap {
  Shape domain;
  /// Over `coordinates(domain)` and `lookup(n)`.
  Indices indices;

  IndexMap(Shape domain, const std::function<Indices(Indices)>& function);
  Indices apply(const Indices& at, const Indices& lookups = {}) const;
  bool operator==(const IndexMap&) const = default;
};

/// In the map of a gather or a scatter: index operand `n`'s element at the position.
Index lookup(size_t n);

/// A tensor that a run is given, or a parameter of a body.
struct Input {
  using Part = runtime::InputPart;
  std::string name;
  Type type;
  Part part = Part::values;
  /// For offsets. `name` is the first of them.
  Split split = {};
};

struct Constant {
  Tensor tensor;
};

/// The int64 tensor whose elements are the map's one index.
struct Iota {
  IndexMap map;
  bool operator==(const Iota&) const = default;
};

/// `op` on operands of one shape, element by element.
struct Map {
  ScalarOp op;
  DType dtype;
  /// A cast that the model asks for, and at which a float16 is rounded. See passes/precision.h.
  bool is_explicit = false;
  /// A cast of packed weights. It and the maps that follow it stay inside the product that reads
  /// them, so that the wide weights never get memory.
  bool unpacks = false;
  bool operator==(const Map&) const = default;
};

/// A view: `result[i] = x[map(i)]`. Reshape, transpose, slice and broadcast are all this.
struct Reindex {
  IndexMap map;
  bool operator==(const Reindex&) const = default;
};

struct Concat {
  int axis;
  /// The parts have one shape and share their work, as the results of a butterfly do. One stage
  /// computes them all.
  bool is_joint = false;
  bool operator==(const Concat&) const = default;
};

/// Operands: x, and index tensors of the result's shape, whose elements must be in range.
/// `result[i] = x[map(i)]`.
struct Gather {
  IndexMap map;
  bool operator==(const Gather&) const = default;
};

/// Operands: x, updates, and index tensors of the updates' shape, whose elements must be in range.
/// A copy of x in which `updates[i]` goes to `map(i)`, in row-major order.
struct Scatter {
  IndexMap map;
  std::optional<Combine> combine;
  /// No two updates go to the same place.
  bool unique;
  bool operator==(const Scatter&) const = default;
};

/// Drops the axes, which are sorted.
struct Reduce {
  Combine combine;
  std::vector<int> axes;
  bool operator==(const Reduce&) const = default;
};

/// The product of two operands, summed over the labels that the result lacks, as in einsum. A
/// convolution is this over a view of sliding windows. Half floats give a float32 result.
struct Contraction {
  std::string left, right, result;
  /// If set, the operands may be narrower integers, and are cast to this. The sums wrap.
  std::optional<DType> accumulator = std::nullopt;
  bool operator==(const Contraction&) const = default;
};

/// A recurrence over a batch of sequences, whose steps are rows of the operands.
///
/// `ScanOperands` names its operands and the body's parameters. The body returns the next states
/// and then the step's outputs. Results: the final states, and the outputs by row.
///
/// With several directions, dim 1 of every sequence, state and output says which one it belongs to.
struct Scan {
  std::shared_ptr<const Graph> body;
  std::vector<Direction> directions;
  size_t inputs, states;
  /// The first dim of whatever, in the body, has a row for each sequence. Rows never mix.
  Dim running;
  /// If it is ragged, data decides `steps`, which counts those of all its blocks.
  Dim batch, steps, rows;
  /// Otherwise all sequences have `steps` rows, and row `t * batch + b` is step `t` of `b`.
  bool ragged;
};

/// A scan's operands by what they are for. Only this knows their order in the node.
struct ScanOperands {
  /// An operand, and the parameter that stands for it in the body.
  struct Binding {
    Value parameter, operand;
  };
  /// The offsets, what `cinter_order_sequences` makes of them, and the range that defines `steps`.
  struct Lengths {
    Value offsets, order, steps, range;
  };

  /// The parameter that counts the steps.
  Value step;
  /// In the body, the inputs and states have `running` rows. No step changes the invariants.
  std::vector<Binding> inputs = {}, states = {}, invariants = {};
  /// Of a ragged scan.
  std::optional<Lengths> lengths = std::nullopt;

  static ScanOperands of(const Scan& scan, const Values& operands);
  /// The inputs, the states and the invariants.
  std::vector<Binding> all() const;
  Values parameters() const;
  Values operands() const;
};

/// The int64 positions that sort the last axis, stably and with NaN as the largest.
struct Sort {
  bool descending;
  bool operator==(const Sort&) const = default;
};

/// The operand as int64. A run fails with `message` if an element lies outside [low, high].
struct Check {
  lang::Check bounds;
};

/// The numbers from 0 up to the operand, an int64 scalar. This defines `size`, a symbol with a
/// limit, so everything of that size must be computed from the result.
struct Range {
  Dim size;
};

/// Gives a computed size its value, which is not negative: `formula`, or else the operand, an int64
/// scalar. The result is that number.
struct Define {
  Dim size;
  std::optional<Index> formula;
};

/// What `Branch` and `Loop` share. Their bodies are closed: they read constants, their parameters,
/// which stand for the operands in order, and the sizes from outside.
struct Region {
  std::vector<std::shared_ptr<const Graph>> bodies;
  std::vector<Type> results;
  /// The open and computed sizes that it needs from outside, and those that it defines.
  Indices reads = {}, defines = {};
};

/// Runs the first body if `condition` is positive, and otherwise the second. A dim of a result is
/// either that of both bodies, or one that it defines.
struct Branch : Region {
  Index condition;
};

/// Repeats its body, which maps the first parameters, its states, to their next values. The results
/// are the last states.
struct Loop : Region {
  /// A size that changes from one iteration to the next, and keeps its last value afterwards.
  struct Carried {
    Dim size;
    Index first, next;
  };

  /// It starts if `enters` is positive, and goes on after an iteration in which `repeats` is.
  Index enters, repeats;
  /// The first counts the iterations. The body knows it as `counter`, which may have a limit.
  std::vector<Carried> carried;
  Dim counter;
};

/// A call to one of `runtime::routines()`, with the operands and then the results as its buffers.
struct Extern {
  std::string symbol;
  Indices integers;
  std::vector<Type> results;
  bool operator==(const Extern&) const = default;
};

/// An operator that patterns know by name. It means what it expands to, and has no other rule.
class NamedOp {
 public:
  virtual ~NamedOp() = default;
  virtual std::string name() const = 0;
  virtual Values expand(const Values& operands) const = 0;
};

/// Its operands may be absent.
struct Named {
  std::shared_ptr<const NamedOp> op;
};

using Op = std::variant<Input, Constant, Iota, Map, Reindex, Concat, Gather, Scatter, Reduce,
                        Contraction, Scan, Sort, Check, Range, Define, Branch, Loop, Extern, Named>;

/// Null unless it is a branch or a loop.
const Region* region_in(const Op& op);
inline Region* region_in(Op& op) { return const_cast<Region*>(region_in(std::as_const(op))); }

/// The types of the results. Throws if the operands do not fit.
std::vector<Type> infer(const Op& op, const Values& operands);

/// Whether the indices have so many divisions that composing them further would blow up.
bool is_intricate(const Indices& indices);

/// The sizes and subscripts among the attributes of a map, a check, a definition or a region.
Indices indices_in(const Op& op);

/// `op` with other values for its sizes.
Op substitute(Op op, lang::Substitution& sizes);

/// The name and the attributes, such as "reduce sum over 1".
std::string describe(const Op& op);

}  // namespace cinter::hlir
