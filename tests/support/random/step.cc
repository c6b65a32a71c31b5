#include "tests/support/random/step.h"

#include <cmath>

#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/ops/reduction.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::test {
namespace {

using namespace hlir;

constexpr int kMaxRank = 5;

bool suits(const Item& item, int takes) {
  const DType dtype = item.value.dtype();
  const int own = is_half(dtype)      ? kHalves
                  : is_float(dtype)   ? kReals
                  : is_integer(dtype) ? kIntegers
                                      : kBooleans;
  return (takes & own) != 0 && (item.is_exact || (takes & kExact) == 0);
}

bool broadcasts(const Value& y, const Shape& shape) {
  const auto fits = [](const Dim& own, const Dim& other) { return own == other || own == 1; };
  return y.rank() <= std::ssize(shape) &&
         std::equal(y.shape().rbegin(), y.shape().rend(), shape.rbegin(), fits);
}

/// Part of `shape` that has no open size, and that broadcasts to it.
Ints constant_part(Step& s, const Shape& shape) {
  return transformed(shape,
                     [&](const Dim& dim) { return s.one_in(3) ? 1 : dim.constant().value_or(1); });
}

Value new_input(Pool& pool, const Tensor& tensor) {
  const std::string name = fmt::format("w{}", pool.weights.size());
  pool.weights[name] = tensor;
  return Trace::current().input(name,
                                {tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}});
}

/// A product or a reduction that nothing else reads, and that so joins its reader's kernel.
Value computed(Step& s, Ints shape) {
  const int64_t columns = shape.back(), inner = 1 + s.below(17);
  const bool is_product = s.coin();
  if (is_product) shape.pop_back();
  shape.push_back(inner);
  s.largest(lang::product(Shape(shape.begin(), shape.end())), 80000);
  const Value x = new_input(s.pool, s.random.normal(shape, 1, s.x.dtype()));
  s.is_exact = false;
  if (is_product) return matmul(x, s.weight({inner, columns}, inner));
  return s.coin() ? mean(x, {-1}) : reduce(Combine::max, x, {-1});
}

bool is_computed_symbol(const lang::Atom& atom) {
  return atom->kind == lang::AtomNode::Kind::symbol &&
         kind_of(atom->id) == lang::SymbolKind::computed_size;
}

/// For a size that no kind has bounded. One that has no formula either is a counter or an amount.
int64_t guess_bound(Step& s, const Dim& size) {
  constexpr int64_t kSmall = 6;
  const auto* define = recall([&](const Level& level) -> const Define* {
    for (const Value& effect : level.effects) {
      if (const auto* op = as<Define>(effect); op != nullptr && op->size == size) return op;
    }
    return nullptr;
  });
  return define != nullptr && define->formula ? s.largest(*define->formula) : kSmall;
}

/// Counts an empty dim as 1, since it may be reduced away.
void require_small(Step& s, const Value& y, int64_t limit) {
  int64_t elements = 1;
  for (const Dim& dim : y.shape()) {
    elements *= std::max<int64_t>(s.largest(dim, limit), 1);
    s.largest(elements, limit);
  }
}

std::vector<Kind> joined(std::initializer_list<std::vector<Kind>> families) {
  std::vector<Kind> all;
  for (const auto& family : families) append(all, family);
  return all;
}

}  // namespace

std::vector<Tensor> Rehearsal::evaluate(const Values& values, const Tensors& weights) {
  Trace& trace = Trace::current();
  Tensors inputs = sample;
  inputs.insert(weights.begin(), weights.end());
  const Graph effects{trace.inputs(), {}, trace.levels().front().effects};
  interpreter.bind(effects, inputs);
  interpreter.run(effects);
  return interpreter.evaluate(values);
}

Shape with_dim(Shape shape, int64_t axis, const Dim& size) {
  shape[axis] = size;
  return shape;
}

const std::vector<Kind>& fixed_kinds() {
  static const std::vector<Kind> kKinds =
      joined({elementwise_kinds(), layout_kinds(), layer_kinds(), sequence_kinds()});
  return kKinds;
}

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> kKinds = joined({fixed_kinds(), size_kinds(), control_kinds()});
  return kKinds;
}

int64_t draw_size(Random& random, bool is_large) {
  if (is_large && random.integer(0, 1) == 0)
    return std::array{24, 32, 33, 48, 64, 65, 100, 130}[random.integer(0, 7)];
  if (random.integer(0, 60) == 0) return 0;
  return std::array{1, 1, 2, 3, 4, 5, 6, 8, 15, 16, 17}[random.integer(0, 10)];
}

Tensor draw_tensor(Random& random, DType dtype, const Ints& shape) {
  if (is_float(dtype)) return random.normal(shape, 1, dtype);
  if (dtype == DType::boolean) return random.integers(shape, 0, 1, dtype);
  return random.integer(0, 3) == 0 ? random.integers(shape, INT64_MIN, INT64_MAX, dtype)
                                   : random.integers(shape, -9, 9, dtype);
}

DType draw_dtype(Random& random) {
  return static_cast<DType>(random.integer(0, static_cast<int>(DType::f64)));
}

int64_t Step::below(int64_t limit) {
  if (limit <= 0) throw ShapeError("there is nothing to choose from");
  return random.integer(0, limit - 1);
}

Ints Step::axes() {
  const int64_t any = axis();
  Ints chosen = {coin() ? any : x.rank() - 1};
  for (int64_t d = 0; d < x.rank(); ++d) {
    if (d != chosen[0] && one_in(4)) chosen.push_back(d);
  }
  return chosen;
}

Activation Step::activation() {
  using A = Activation;
  return any_of({A::identity(), A::relu(), A::relu(), A::leaky_relu(0.1), A::relu6(1.5),
                 A::clip(-0.5, 1), A::abs(), A::tanh(), A::sigmoid(), A::hard_sigmoid(),
                 A::swish(1.5), A::hard_swish(), A::gelu(), A::gelu(true), A::softplus(), A::mish(),
                 A::mish(30)});
}

std::vector<Item> Step::take(const Kind& kind, int64_t max_elements) {
  choose_operand();
  operand = x;
  const Value last = kind.make(*this);
  Values results = more;
  results.push_back(last);
  for (const Value& y : results) {
    if (y.rank() > kMaxRank) throw ShapeError("the rank is too high");
    require_small(*this, y, max_elements);
  }
  for (const NodePtr& node : nodes_behind(results))
    require_small(*this, Value(node), 8 * max_elements + 80000);
  return transformed(results, [&](const Value& y) {
    const bool is_kept =
        kind.effect == Effect::keeps || (kind.effect == Effect::computes && is_half(y.dtype()));
    Item item{y, !is_float(y.dtype()) || (is_exact && is_kept)};
    if (!is_last && (item.is_exact || !is_half(y.dtype()))) pool.items.push_back(item);
    return item;
  });
}

void Step::choose_operand() {
  std::vector<Item> fitting = pool.items;
  std::erase_if(fitting, [&](const Item& item) { return !suits(item, takes); });
  const int64_t any = below(std::ssize(fitting));
  const Item& item = coin() ? fitting.back() : fitting[any];
  x = item.value;
  is_exact = item.is_exact;
}

void Step::set_rank(int rank) {
  while (x.rank() < rank) x = unsqueeze(x, {x.rank() == 0 ? 0 : 1 + below(x.rank())});
  while (x.rank() > rank) {
    Shape shape = x.shape();
    const int64_t d = x.rank() == 2 ? 0 : 1 + below(x.rank() - 2);
    shape[d] = shape[d] * shape[d + 1];
    shape.erase(shape.begin() + d + 1);
    x = reshape(x, shape);
  }
}

int64_t Step::width(int64_t axis) {
  for (int d = x.rank() - 1; d > 0 && !x.dim(axis).constant(); --d) {
    if (x.dim(d).constant()) x = move_axis(x, d, axis);
  }
  if (!x.dim(axis).constant()) throw ShapeError("the size is open");
  return largest(x.dim(axis), 300);
}

int64_t Step::largest(const Index& size, int64_t limit) {
  for (const Value& input : Trace::current().inputs()) {
    if (as<Input>(input)->part == Input::Part::offsets)
      pool.largest.bind(input.dim(0) - 1, kMostSequences);
  }
  const auto limited = [&](const lang::Atom& atom) -> std::optional<Index> {
    if (!is_computed_symbol(atom)) return std::nullopt;
    if (!pool.bounds.contains(atom->id))
      pool.bounds[atom->id] = guess_bound(*this, lang::index_of(atom));
    return lang::variable(atom->name, pool.bounds[atom->id] + 1);
  };
  const auto most =
      pool.largest(lang::upper_bound(lang::replace_atoms(lang::room_for(size), limited)))
          .constant();
  if (!most || *most > limit) throw ShapeError("the interpreter would take too long");
  return *most;
}

void Step::bound(const Index& size, int64_t most) {
  lang::for_each_atom(size, [&](const lang::Atom& atom) {
    if (is_computed_symbol(atom)) pool.bounds.emplace(atom->id, most);
  });
}

Value Step::weight(const Ints& shape, int64_t fan_in) {
  largest(lang::product(Shape(shape.begin(), shape.end())), 80000);
  const auto draw = [&](const Ints& dims) {
    const double deviation = 1 / std::sqrt(std::max(static_cast<double>(fan_in), 1.0));
    return is_float(x.dtype()) ? random.normal(dims, deviation, x.dtype())
                               : draw_tensor(random, x.dtype(), dims);
  };
  if (one_in(8)) return new_input(pool, draw(shape));
  if (shape.size() < 2 || !one_in(6)) return constant(draw(shape));
  Ints rotated = shape;
  std::ranges::rotate(rotated, rotated.begin() + 1);
  return move_axis(constant(draw(rotated)), -1, 0);
}

Value Step::partner(const Shape& shape) {
  for (int tries = 0; tries < 8; ++tries) {
    const Item& item = pool.items[below(std::ssize(pool.items))];
    if (item.value.dtype() != x.dtype() || !suits(item, takes) || !broadcasts(item.value, shape))
      continue;
    is_exact = is_exact && item.is_exact;
    return item.value;
  }
  const Ints dims = constant_part(*this, shape);
  const bool may_round = is_real(x.dtype()) && (takes & kExact) == 0 && !dims.empty();
  return may_round && one_in(4) ? computed(*this, constant_shape(shape).value_or(dims))
                                : weight(dims);
}

Value Step::positions(const Dim& count, const Shape& shape) {
  if (!decide_at_most(1, count, true)) throw ShapeError("there is no position");
  const auto within = [&](const Value& any) {
    return broadcast_to(floor_remainder(cast(any, DType::i64), size_value(count)), shape);
  };
  for (const Item& item : pool.items) {
    if (is_integer(item.value.dtype()) && broadcasts(item.value, shape) && coin())
      return within(item.value);
  }
  const int64_t start = below(3), stride = below(3);
  if (one_in(4))
    return iota(shape,
                [&](const Indices& at) { return (start + stride * flatten(shape, at)) % count; });
  const Ints dims = constant_shape(shape).value_or(constant_part(*this, shape));
  Tensor drawn = random.integers(dims, 0, 999);
  for (int64_t n = 0; stride == 0 && n < drawn.size(); ++n) drawn.set(n, start + n);
  return within(constant(drawn));
}

Value Step::damped(const Value& sum, const Dim& terms) {
  if (!is_real(sum.dtype())) return sum;
  const Value y = sum * (1 / std::sqrt(std::max(static_cast<double>(largest(terms)), 1.0)));
  return y / sqrt(abs(y) + 1);
}

Value Step::exposed(const Value& y) {
  if (one_in(8)) more.push_back(y);
  return y;
}

Value Step::some_of(const Values& results) {
  for (const Value& y : results) {
    if (coin()) more.push_back(y);
  }
  return results[below(std::ssize(results))];
}

}  // namespace cinter::test
