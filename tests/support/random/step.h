// One step of a random graph, and the kinds of step that there are.
//
// Results are compared under a fixed tolerance, so rounding errors must not grow. Floats stay
// small, and whatever would turn a rounding error into another answer takes only exact values.
#pragma once

#include "hlir/ops/elementwise.h"
#include "hlir/ops/shape.h"
#include "hlir/reference/interpreter.h"
#include "hlir/tracing/trace.h"
#include "tests/support/support.h"

namespace cinter::test {

constexpr int64_t kMostSequences = 19;

struct Item {
  Value value;
  /// Generated code must give the very numbers that the interpreter does.
  bool is_exact;
};

/// Interprets a graph for one sample, while it is still being built.
struct Rehearsal {
  Tensors sample;
  hlir::Interpreter interpreter = {};

  /// After the current trace's effects. Throws `InputError` if a check fails.
  std::vector<Tensor> evaluate(const Values& values, const Tensors& weights);
};

/// What the steps of one graph share.
struct Pool {
  std::vector<Item> items;
  /// Each open size at its largest.
  lang::Substitution largest;
  /// The weights that became inputs.
  Tensors weights;
  /// Whether sizes go beyond a register tile.
  bool is_large;
  /// About the most that each computed size can be.
  std::map<lang::SymbolId, int64_t> bounds = {};
  /// If set, loops are unrolled and branches are picked as they go in its sample.
  Rehearsal* unrolls = nullptr;
  /// Whether the last step has a loop or a branch, and would draw the same if that were unrolled.
  std::optional<bool> can_unroll = std::nullopt;
};

/// Flags for the operands that a kind takes.
enum Takes : uint8_t {
  kReals = 1,
  kHalves = 2,
  kIntegers = 4,
  kBooleans = 8,
  kExact = 16,
  kFloats = kReals | kHalves,
  kNumbers = kFloats | kIntegers,
  kAny = kNumbers | kBooleans,
};

/// What a kind does to floats. Integers and booleans are always exact.
enum class Effect {
  /// Exact operands give an exact result.
  keeps,
  /// Plain arithmetic, which may be contracted unless it is rounded to a half float.
  computes,
  /// It may differ by rounding. A half float is rounded just once, and no step reads it.
  rounds,
};

struct Step;
struct Kind {
  std::string name;
  int takes;
  Effect effect;
  /// Throws `ShapeError` or `UnsupportedError` if the operands do not suit it.
  Value (*make)(Step&);
};

std::vector<Kind> elementwise_kinds();
std::vector<Kind> layout_kinds();
std::vector<Kind> layer_kinds();
std::vector<Kind> sequence_kinds();
/// Those so far, in which data decides no size and no trip.
const std::vector<Kind>& fixed_kinds();
std::vector<Kind> size_kinds();
std::vector<Kind> control_kinds();
/// All of those.
const std::vector<Kind>& kinds();

int64_t draw_size(Random& random, bool is_large);
/// Small floats, and integers that are small or else of any size.
Tensor draw_tensor(Random& random, DType dtype, const Ints& shape);
DType draw_dtype(Random& random);
Shape with_dim(Shape shape, int64_t axis, const Dim& size);
constexpr bool is_real(DType dtype) { return is_float(dtype) && !is_half(dtype); }

struct Step {
  Random& random;
  Pool& pool;
  int takes;
  /// The main operand, which a kind may change, and what it was in the pool.
  Value x = {}, operand = {};
  /// Whether all operands so far are.
  bool is_exact = true;
  /// The results may be huge or badly conditioned, so no step may read them.
  bool is_last = false;
  /// Results beside the one that `make` returns.
  Values more = {};

  int64_t below(int64_t limit);
  bool one_in(int64_t count) { return below(count) == 0; }
  bool coin() { return one_in(2); }
  template <class T>
  T any_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  /// An enumerator up to `last`.
  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(below(static_cast<int64_t>(last) + 1));
  }
  int64_t axis() { return below(x.rank()); }
  /// At least one.
  Ints axes();
  int64_t size() { return draw_size(random, pool.is_large); }
  Activation activation();

  /// Picks x, makes the results, and adds to the pool those that other steps may read. Returns all.
  std::vector<Item> take(const Kind& kind, int64_t max_elements);
  /// Picks x, which is most often the newest value that suits.
  void choose_operand();
  /// Merges or adds dims of x, of which the first stays.
  void set_rank(int rank);
  /// The size of an axis of x, to which a constant dim is moved if it is open.
  int64_t width(int64_t axis = -1);
  /// The most that `size` can be. Throws if that is over `limit`.
  int64_t largest(const Index& size, int64_t limit = INT64_MAX);
  /// Tells `largest` about the computed sizes in `size` that it does not know yet.
  void bound(const Index& size, int64_t most);

  /// In the dtype of x: a constant, a view of one, or an input. `fan_in` terms add up to about 1.
  Value weight(const Ints& shape, int64_t fan_in = 1);
  Value optional_weight(const Ints& shape) { return one_in(3) ? Value() : weight(shape); }
  /// Has the dtype of x and broadcasts to `shape`: an earlier value if one fits, or a weight.
  Value partner(const Shape& shape);
  Value partner() { return partner(x.shape()); }
  /// A partner of exactly this shape.
  Value filling(const Shape& shape) { return hlir::broadcast_to(partner(shape), shape); }
  /// int64 in [0, count): random constants, evenly spaced ones, or earlier integers.
  Value positions(const Dim& count, const Shape& shape);

  /// A sum of so many terms, made small again. Unlike tanh, it hides no error by saturating.
  Value damped(const Value& sum, const Dim& terms);
  /// Sometimes makes `y` a result too, which spoils the pattern that it is part of.
  Value exposed(const Value& y);
  /// Returns one of them, and makes some others results too.
  Value some_of(const Values& results);
};

}  // namespace cinter::test
