#include "tests/support/random_graph.h"

#include <numeric>

#include "frontend/source.h"
#include "hlir/ops/activation.h"
#include "hlir/ops/convolution.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/gru.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/normalization.h"
#include "hlir/ops/pooling.h"
#include "hlir/ops/recurrent.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/sequence_pool.h"
#include "hlir/ops/shape.h"
#include "hlir/ops/slicing.h"

namespace cinter::test {
namespace {

using namespace hlir;

constexpr int64_t kMaxElements = 12000;

int64_t draw_size(Random& random) {
  return std::array{1, 1, 2, 3, 4, 6, 8, 15, 16, 17}[random.integer(0, 9)];
}

/// What a step draws from. Every value is float32, and small enough that rounding stays small.
struct Step {
  Random random;
  const Values& all;
  Value x;

  int64_t below(int64_t limit) {
    if (limit <= 0) throw ShapeError("there is nothing to choose from");
    return random.integer(0, limit - 1);
  }
  bool coin() { return below(2) == 0; }
  int64_t axis() { return below(x.rank()); }
  int64_t size() { return draw_size(random); }

  static int64_t fixed(const Dim& dim) {
    if (!dim.constant()) throw ShapeError("the size is open");
    return *dim.constant();
  }
  Value weight(const Ints& shape, int64_t fan_in = 1) {
    return constant(
        random.normal(shape, 1 / std::sqrt(std::max(static_cast<double>(fan_in), 1.0))));
  }

  /// Something that broadcasts to x: an earlier value if one fits, or else a constant.
  Value partner() {
    for (int tries = 0; tries < 6; ++tries) {
      const Value& y = all[below(std::ssize(all))];
      const auto fits = [](const Dim& own, const Dim& other) { return own == other || own == 1; };
      if (y.rank() <= x.rank() &&
          std::equal(y.shape().rbegin(), y.shape().rend(), x.shape().rbegin(), fits))
        return y;
    }
    return weight(transformed(
        x.shape(), [&](const Dim& dim) { return coin() ? dim.constant().value_or(1) : 1; }));
  }

  /// Constant or computed positions along an axis of x, which may repeat.
  Value positions(int64_t along, const Ints& shape) {
    const Value drawn = constant(random.integers(shape, 0, 40));
    if (!decide_at_most(1, x.dim(along), true)) throw ShapeError("the axis is empty");
    return truncated_remainder(drawn, size_value(x.dim(along)));
  }

  Window window() {
    Window how;
    for (int d = 2; d < x.rank(); ++d) {
      how.strides.push_back(1 + below(2));
      how.dilations.push_back(1 + below(4) / 3);
    }
    if (coin()) how.padding = Window::Padding::same_upper;
    return how;
  }
  Ints kernel(int64_t first, int64_t second) {
    Ints shape = {first, second};
    while (std::ssize(shape) < x.rank()) shape.push_back(1 + below(3));
    return shape;
  }
};

Value random_reshape(Step& s) {
  Shape shape = s.x.shape();
  const int64_t d = s.axis();
  if (const int64_t factor = 2 + s.below(3); shape[d] % factor == 0 && s.coin()) {
    shape[d] = shape[d] / factor;
    shape.insert(shape.begin() + d + s.below(2), factor);
  } else if (d > 0 && s.coin()) {
    shape[d - 1] = shape[d - 1] * shape[d];
    shape.erase(shape.begin() + d);
  } else {
    std::swap(shape[d], shape[s.axis()]);
  }
  return reshape(s.x, shape);
}

Value random_conv(Step& s) {
  const int64_t channels = Step::fixed(s.x.dim(1));
  const int64_t groups = s.coin()                        ? 1
                         : channels % 2 == 0 && s.coin() ? 2
                                                         : std::max<int64_t>(channels, 1);
  const int64_t each = groups > 2 ? 1 : s.size();
  if (s.coin()) {
    return conv(s.x, s.weight(s.kernel(groups * each, channels / groups), 4 * channels),
                s.weight({groups * each}), {s.window(), groups});
  }
  return conv_transpose(s.x, s.weight(s.kernel(channels, each), 4 * channels), {},
                        {s.window(), groups});
}

Value random_lstm(Step& s) {
  require_rank(s.x, 3, "x");
  const int64_t width = Step::fixed(s.x.dim(2)), hidden = s.size(), count = 1 + s.below(2);
  const auto length = [&](const Indices& at) { return (at[0] * 5 + 2) % (s.x.dim(0) + 1); };
  const Packing packing(s.x.dim(0), s.x.dim(1), s.coin() ? iota({s.x.dim(1)}, length) : Value());
  std::vector directions = {Direction::reverse, Direction::forward};
  directions.resize(count);
  const LstmCell cell{
      {s.weight({count, width, 4 * hidden}, width), s.weight({count, hidden, 4 * hidden}, hidden)}};
  const StepResults results = recur(cell, packing.sequences(), directions, packing.pack(s.x));
  return s.coin() ? packing.unpack(results.outputs[0]) : results.states[s.below(2)];
}

Value random_gru(Step& s) {
  const int64_t width = Step::fixed(s.x.dim(-1)), hidden = s.size();
  const Value projected =
      matmul(s.x, s.weight({width, 3 * hidden}, width)) + s.weight({3 * hidden});
  return gru(projected, s.weight({hidden, 3 * hidden}, hidden), {}, {}, {s.coin(), s.coin()});
}

Value random_margins(Step& s, bool from_border) {
  const Margins margins = transformed(s.x.shape(), [&](const Dim&) {
    return s.coin() ? Margin{s.below(3), s.below(3)} : Margin{0, 0};
  });
  return from_border ? pad_from_border(s.x, margins, static_cast<Border>(s.below(3)))
                     : pad(s.x, margins, 0.5);
}

Value random_scatter(Step& s) {
  const int64_t axis = s.axis();
  const Value at = s.positions(axis, {s.size()});
  return put(s.x, take(s.x, s.positions(axis, {Step::fixed(at.dim(0))}), axis), at, axis,
             s.coin() ? std::optional(Combine::max) : std::nullopt);
}

struct Kind {
  const char* name;
  /// `moves` keeps exact values exact. `decides` would turn a rounding error into another answer,
  /// so it takes only exact ones.
  enum { rounds, moves, decides } exactness;
  Value (*make)(Step&);
};

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> kKinds = {
      {"add", Kind::rounds, [](Step& s) { return s.x + s.partner(); }},
      {"multiply", Kind::rounds, [](Step& s) { return s.x * tanh(s.partner()); }},
      {"divide", Kind::rounds, [](Step& s) { return s.x / (abs(s.partner()) + 1); }},
      {"maximum", Kind::rounds, [](Step& s) { return maximum(s.x, s.partner()); }},
      {"activation", Kind::rounds,
       [](Step& s) {
         constexpr std::array kNames = {"relu", "tanh",  "sigmoid",  "mish",
                                        "gelu", "swish", "softplus", "hard_swish"};
         return activate(s.x, Activation::named(kNames[s.below(kNames.size())]));
       }},
      {"in_float64", Kind::rounds,
       [](Step& s) { return cast(tanh(cast(s.x, DType::f64)), DType::f32); }},
      {"reshape", Kind::moves, random_reshape},
      {"transpose", Kind::moves, [](Step& s) { return move_axis(s.x, s.axis(), s.axis()); }},
      {"broadcast", Kind::moves,
       [](Step& s) {
         const int64_t axis = s.below(s.x.rank() + 1);
         return repeat(unsqueeze(s.x, {axis}), axis, s.size());
       }},
      {"repeat", Kind::moves, [](Step& s) { return repeat(s.x, s.axis(), 2); }},
      {"slice", Kind::moves,
       [](Step& s) {
         return slice(s.x, {{s.axis(), s.below(3), 100 - 101 * s.below(2), 1 + s.below(3)}});
       }},
      {"reverse", Kind::moves, [](Step& s) { return reverse(s.x, {s.axis()}); }},
      {"pad", Kind::moves, [](Step& s) { return random_margins(s, false); }},
      {"pad_from_border", Kind::moves, [](Step& s) { return random_margins(s, true); }},
      {"concat", Kind::rounds,
       [](Step& s) { return concat({s.x, broadcast_to(s.partner(), s.x.shape())}, s.axis()); }},
      {"gather", Kind::moves,
       [](Step& s) {
         const int64_t axis = s.axis();
         return take(s.x, s.positions(axis, s.coin() ? Ints{s.size()} : Ints{2, 3}), axis);
       }},
      {"scatter", Kind::moves, random_scatter},
      {"sum", Kind::rounds,
       [](Step& s) {
         return tanh(reduce(Combine::sum, s.x, s.coin() ? Ints{s.axis()} : Ints{s.axis(), s.axis()},
                            s.coin()) *
                     0.25);
       }},
      {"max", Kind::moves,
       [](Step& s) { return maximum(reduce(Combine::max, s.x, {s.axis()}, s.coin()), -9); }},
      {"running_sum", Kind::rounds,
       [](Step& s) { return tanh(running_sum(s.x, static_cast<Direction>(s.below(2))) * 0.25); }},
      {"softmax", Kind::rounds, [](Step& s) { return softmax(s.x, {s.coin() ? -1 : s.axis()}); }},
      {"layer_norm", Kind::rounds,
       [](Step& s) { return normalise(s.x, moments(s.x, axes_from(s.x, s.axis())), 0.1); }},
      {"fc", Kind::rounds,
       [](Step& s) {
         const int64_t inner = Step::fixed(s.x.dim(-1)), columns = s.size() * (1 + 4 * s.below(2));
         return matmul(s.x, s.weight({inner, columns}, inner)) + s.weight({columns});
       }},
      {"matmul", Kind::rounds,
       [](Step& s) {
         const bool first = s.coin();
         return tanh(matmul(s.x, broadcast_to(s.partner(), s.x.shape()), first, !first) * 0.1);
       }},
      {"conv", Kind::rounds, random_conv},
      {"pool", Kind::rounds,
       [](Step& s) {
         const Shape taps(std::max(s.x.rank() - 2, 0), 2);
         return s.coin() ? maximum(max_pool(s.x, taps, s.window()), -9)
                         : average_pool(s.x, taps, s.window(), false);
       }},
      {"gru", Kind::rounds, random_gru},
      {"lstm", Kind::rounds, random_lstm},
      {"sequence_pool", Kind::rounds,
       [](Step& s) { return sequence_pool(s.x, static_cast<SequencePool>(s.below(6))); }},
      {"select", Kind::decides, [](Step& s) { return select(s.x > 0, s.x, -s.x); }},
      {"argmax", Kind::decides,
       [](Step& s) { return cast(arg_extreme(Combine::max, s.x, s.axis()) & 3, DType::f32); }},
      {"sort", Kind::decides, [](Step& s) { return sort(s.x, s.axis(), s.coin()); }},
      {"cast", Kind::decides,
       [](Step& s) {
         constexpr std::array kTypes = {DType::f16, DType::bf16, DType::i8, DType::i64,
                                        DType::boolean};
         return cast(move_axis(cast(s.x, kTypes[s.below(kTypes.size())]), 0, -1), DType::f32);
       }},
  };
  return kKinds;
}

/// Builds the graph in the current trace, which has the inputs as its sample.
std::vector<Output> replay(const Recipe& recipe, const std::vector<TensorInfo>& inputs,
                           std::vector<std::string>& ops) {
  Trace& trace = Trace::current();
  if (trace.sample_of(inputs[0].name) == nullptr)
    throw NeedsSample("which steps fit depends on the sizes");
  Values all = transformed(inputs, [&](const TensorInfo& info) {
    return trace.input(info.name, {info.dtype, info.shape});
  });
  Values exact = all, unread;
  for (const uint64_t seed : recipe.steps) {
    Step step{Random(seed), all, {}};
    const Kind& kind = kinds()[step.below(std::ssize(kinds()))];
    const Values& from = kind.exactness == Kind::decides ? exact : all;
    step.x = step.below(3) > 0 ? from.back() : from[step.below(std::ssize(from))];
    try {
      const Value y = kind.make(step);
      const Shape nonempty = transformed(y.shape(), [](const Dim& dim) { return max(dim, 1); });
      if (y.rank() > 5 || trace.sampled(lang::product(nonempty)).value_or(INT64_MAX) > kMaxElements)
        continue;
      if (kind.exactness != Kind::rounds && contains(exact, step.x)) exact.push_back(y);
      if (step.below(6) > 0) std::erase(unread, step.x);
      all.push_back(y);
      unread.push_back(y);
      ops.emplace_back(kind.name);
    } catch (const ShapeError&) {
      continue;
    }
  }
  if (unread.empty()) unread = {all[0]};
  std::vector<Output> outputs;
  for (const Value& y : unread) outputs.push_back({fmt::format("y{}", outputs.size()), y});
  return outputs;
}

}  // namespace

Recipe Recipe::draw(uint64_t seed) {
  Random random(seed);
  Recipe recipe{seed, std::vector<uint64_t>(random.integer(5, 30))};
  for (uint64_t& step : recipe.steps) step = random.integer(0, INT32_MAX);
  return recipe;
}

RandomGraph build(const Recipe& recipe) {
  Random random(recipe.seed);
  frontend::Source source{.name = "random graph", .adapts = true};
  Tensors inputs;
  for (const std::string name : {"a", "b"}) {
    Ints sizes(random.integer(1, 4));
    Shape shape;
    for (int64_t& size : sizes) {
      size = random.integer(0, 30) == 0                  ? 0
             : sizes.size() > 3 && shape.size() % 2 == 0 ? random.integer(1, 3)
                                                         : draw_size(random);
      shape.push_back(random.integer(0, shape.empty() ? 1 : 4) == 0
                          ? Dim(fmt::format("{}{}", name, shape.size()))
                          : Dim(size));
    }
    Tensor& tensor = inputs[name] = random.normal(sizes);
    const int64_t cut = random.integer(0, sizes[0]);
    if (!shape[0].constant()) tensor.set_offsets({0, cut, cut, sizes[0]});
    source.inputs.push_back({name, DType::f32, shape});
  }
  std::vector<std::string> ops;
  Trace trace(inputs);
  const Trace::Scope scope(trace);
  source.outputs = transformed(replay(recipe, source.inputs, ops),
                               [](const Output& output) { return output.name; });
  source.trace = [recipe, declared = source.inputs] {
    std::vector<std::string> again;
    return replay(recipe, declared, again);
  };
  return {Program(std::make_shared<frontend::Source>(std::move(source))), inputs, ops};
}

std::vector<std::string> random_op_names() {
  return transformed(kinds(), [](const Kind& kind) -> std::string { return kind.name; });
}

}  // namespace cinter::test
