#include "hlir/tracing/known_values.h"

#include "hlir/graph/rewrite.h"
#include "hlir/ops/elementwise.h"
#include "hlir/passes/precision.h"
#include "hlir/reference/interpreter.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/shape_arithmetic.h"
#include "lang/loops/module.h"

namespace cinter::hlir {
namespace {

constexpr int64_t kMaxSteps = 1 << 20;

/// Whether an input is likely to be a setting, and not data that changes with every run.
bool is_setting(const Value& input) {
  constexpr int64_t kMaxSettings = 8;
  return contains(Trace::current().inputs(), input) &&
         as<Input>(input)->part == Input::Part::values && !is_float(input.dtype()) &&
         element_count(input).constant().value_or(INT64_MAX) <= kMaxSettings;
}

/// As open sizes, a counter needs only a guard, which costs a run nothing.
bool can_be_sizes(const Value& input) {
  const Tensor* sample = Trace::current().sample_of(as<Input>(input)->name);
  bool are_sizes = sample != nullptr && is_signed_integer(input.dtype());
  for (int64_t n = 0; are_sizes && n < sample->size(); ++n)
    are_sizes = sample->at(n).integer() >= -1 && sample->at(n).integer() < INT32_MAX;
  return are_sizes;
}

/// What a value is computed from, beside constants and the inputs' sizes.
struct Sources {
  explicit Sources(const Value& x) {
    for (const NodePtr& node : nodes_behind({x}, std::not_fn(depends_on_data))) {
      if (std::holds_alternative<Input>(node->op)) inputs.emplace_back(node);
      const Indices sizes = sizes_in(*node);
      is_random = is_random || contains(sizes, lang::run_seed());
      has_effects = has_effects || region_in(node->op) != nullptr ||
                    std::ranges::any_of(sizes, lang::is_computed);
    }
  }

  Values inputs;
  bool has_effects = false;
  bool is_random = false;
};

/// Whether it follows from inputs that a library has no argument for.
bool is_fixed(const Value& x) {
  const Trace& trace = Trace::current();
  if (!trace.fixed()) return false;
  const Sources sources(x);
  return !sources.has_effects && std::ranges::all_of(sources.inputs, [&](const Value& input) {
    return contains(trace.inputs(), input) && trace.fixed()->contains(as<Input>(input)->name);
  });
}

Tensor interpreted(const Value& x, bool is_structural) {
  if (const auto* constant = as<Constant>(x)) return constant->tensor;
  const Sources sources(x);
  if (sources.is_random) throw UnsupportedError("a setting that is drawn at random");
  Graph graph = sources.has_effects ? graph_of({{"", x}}) : Graph{{}, {{"", x}}};
  graph = in_all_bodies(std::move(graph), [](Graph body) {
    return keep_float32_between_ops(expand_named(std::move(body)));
  });
  Tensor answer = Interpreter(kMaxSteps).run(graph)[0];
  if (depends_on_data(x)) Trace::current().add_premise({std::move(graph), answer, is_structural});
  return answer;
}

Ints integers_of(const Tensor& tensor) {
  const Tensor wide = tensor.cast(DType::i64);
  return {wide.values<int64_t>().begin(), wide.values<int64_t>().end()};
}

Indices sampled_indices(const Value& x, bool is_structural) {
  if (auto elements = symbolic_elements(x)) return std::move(*elements);
  // The premise is on the integers, so it holds no fraction that they lack.
  const Ints values = integers_of(interpreted(cast(x, DType::i64), is_structural));
  return {values.begin(), values.end()};
}

/// `by_the_run` sees each element for which there is no formula.
Indices computed(const Value& x, const std::function<Index(const Index&)>& by_the_run) {
  if (!varies(x)) return known_sizes(x);
  Shape shape = x.shape();
  for (Dim& dim : shape) dim = specialise(dim);
  const Value integers = conform(is_float(x.dtype()) ? cast(x, DType::i64) : x, shape, "the sizes");
  const auto elements = ShapeArithmetic().evaluate(integers);
  if (auto indices = indices_of(elements)) return std::move(*indices);
  if (!elements || (depends_on_data(x) && is_fixed(x))) return known_sizes(x);
  return transformed(*elements, [&](const Element& each) {
    if (each.index) return *each.index;
    return varies(each.source) ? by_the_run(element_of(each.source, each.position))
                               : known_sizes(each.source)[each.position];
  });
}

}  // namespace

std::optional<Indices> symbolic_elements(const Value& x) {
  return indices_of(ShapeArithmetic().evaluate(x));
}

bool depends_on_data(const Value& x) { return !x.node()->is_static; }

bool varies(const Value& x) {
  return depends_on_data(x) || std::ranges::any_of(nodes_behind({x}), [](const NodePtr& node) {
           return !sizes_in(*node).empty();
         });
}

Indices computed_indices(const Value& x) { return computed(x, std::identity()); }

Indices computed_sizes(const Value& x) {
  return computed(x, [](const Index& element) {
    require_between(element, 0, kEndless, "the size {} is negative");
    return named_size(element);
  });
}

Tensor known_tensor(const Value& x) {
  const auto elements = as<Constant>(x) == nullptr ? symbolic_elements(x) : std::nullopt;
  if (!elements) return interpreted(x, false);
  return Tensor::from(constant_shape(x.shape()).value(), transformed(*elements, specialise))
      .cast(x.dtype());
}

Ints known_integers(const Value& x) { return integers_of(known_tensor(x)); }
Indices known_indices(const Value& x) { return sampled_indices(x, false); }
Indices known_sizes(const Value& x) { return sampled_indices(x, true); }

int64_t sampled_size(const Index& computed) {
  const int64_t value = interpreted(size_value(computed), true).at(0).integer();
  decide_equal(computed, value);
  return value;
}

std::optional<bool> known_condition(const Value& condition) {
  const Sources sources(condition);
  if (!std::ranges::all_of(sources.inputs, is_setting)) return std::nullopt;
  ShapeArithmetic arithmetic;
  for (const Value& input : sources.has_effects ? Values{} : sources.inputs) {
    if (can_be_sizes(input)) arithmetic.bind(input, Trace::current().sizes_in(input));
  }
  if (const auto elements = indices_of(arithmetic.evaluate(cast(condition, DType::boolean))))
    return specialise(elements->at(0)) != 0;
  return sources.has_effects ? std::nullopt : std::optional(sampled_condition(condition));
}

bool sampled_condition(const Value& condition) {
  return interpreted(cast(condition, DType::boolean), true).at(0).integer() != 0;
}

}  // namespace cinter::hlir
