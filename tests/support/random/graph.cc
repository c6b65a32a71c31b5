#include "tests/support/random/graph.h"

#include <cmath>
#include <utility>

#include "hlir/tracing/computed_sizes.h"
#include "tests/support/random/step.h"

namespace cinter::test {
namespace {

using namespace hlir;

constexpr size_t kSamples = 3;

/// The interpreter believes what `loop` has found out about a body, and only this does not.
void require_same(const Kind& kind, const std::optional<std::vector<Tensor>>& got,
                  const std::vector<Tensor>& unrolled, const std::vector<Item>& results) {
  if (!got) fail<Error>("{} fails a check unless it is unrolled", kind.name);
  for (size_t n = 0; n < results.size(); ++n) {
    const auto verdict = matches(got->at(n), unrolled.at(n), results[n].is_exact);
    if (verdict) continue;
    fail<Error>("result {} of {} differs if it is unrolled: {}\n{}", n, kind.name,
                verdict.message(), graph_of({{"y", results[n].value}}));
  }
}

class Builder {
 public:
  explicit Builder(uint64_t seed) : random_(seed) {
    pool_.is_large = random_.integer(0, 4) == 0;
    max_elements_ = pool_.is_large ? 30000 : 5000;
    // With only a few kinds, each meets itself and the others far more often.
    const bool is_narrow = below(2) == 0;
    while (menu_.empty()) {
      for (const Kind& kind : kinds()) {
        if (!is_narrow || below(14) == 0) menu_.push_back(&kind);
      }
    }
    // The kinds take turns at being frequent, so that even a short run has them all.
    menu_.insert(menu_.end(), 1 + menu_.size() / 6, &kinds()[seed % kinds().size()]);
    samples_.resize(kSamples);
    const auto integer = std::array{DType::i8, DType::u8, DType::i32, DType::i64}[below(4)];
    draw_input("c", integer);
    draw_input("b", below(2) == 0 ? DType::f32 : draw_dtype(random_));
    draw_input("a", DType::f32);
    trace_ = Trace(samples_[0]);
    rehearsal_.sample = samples_[0];
    // Declared in any order, though the newest in the pool is always the one of floats.
    std::array<size_t, 3> order = {0, 1, 2};
    for (int64_t n = below(6); n > 0; --n) std::ranges::next_permutation(order);
    pool_.items.resize(order.size());
    for (const size_t n : order) {
      const TensorInfo& info = declared_[n];
      pool_.items[n] = {trace_.input(info.name, {info.dtype, info.shape}), true};
    }
  }

  void add_step(uint64_t seed) {
    Random random(seed);
    const Kind& kind = *menu_[random.integer(0, std::ssize(menu_) - 1)];
    for (int tries = 0; tries < 5; ++tries) {
      try {
        return apply(kind, random);
      } catch (const ShapeError&) {
        continue;
      } catch (const UnsupportedError&) {
        continue;
      }
    }
  }

  RandomGraph finish() && {
    RandomGraph result{.source = {.name = "random graph", .adapts = false}, .kinds = kinds_};
    // Any value may be an output as well: an input, a view, or one that is an output already.
    while (outputs_.empty() || below(3) == 0)
      outputs_.push_back(pool_.items[below(std::ssize(pool_.items))]);
    for (const auto& [value, is_exact] : outputs_) {
      const std::string name = fmt::format("y{}", result.source.outputs.size());
      result.source.outputs.push_back(name);
      result.graph.outputs.push_back({name, value});
      if (is_exact) result.exact_outputs.insert(name);
    }
    const Trace::Scope scope(trace_);
    result.graph = graph_of(result.graph.outputs);
    for (const Value& input : trace_.inputs()) {
      const Input& op = *as<Input>(input);
      if (op.part == Input::Part::values)
        result.source.inputs.push_back({op.name, input.dtype(), input.shape()});
    }
    result.source.trace = [recorded = trace_, outputs = result.graph.outputs] {
      Trace::current() = recorded;
      return outputs;
    };
    for (Tensors& sample : samples_) sample.insert(pool_.weights.begin(), pool_.weights.end());
    result.samples = std::move(samples_);
    return result;
  }

 private:
  int64_t below(int64_t limit) { return random_.integer(0, limit - 1); }

  /// A dim, and its size in each sample.
  using Sized = std::pair<Dim, Ints>;

  /// Inputs share dims, so that they can meet.
  Sized draw_dim(const std::string& name, bool is_first) {
    if (!dims_.empty() && below(2) == 0) return dims_[below(std::ssize(dims_))];
    Ints sizes(kSamples, draw_size(random_, pool_.is_large));
    // Past the rows at which oneDNN takes over, and past one block of a sum.
    if (pool_.is_large && below(8) == 0) sizes.assign(kSamples, below(2) == 0 ? 260 : 4200);
    if (below(is_first ? 2 : 4) != 0) return dims_.emplace_back(sizes[0], sizes);
    for (size_t n = 1; n < kSamples; ++n)
      sizes[n] = below(8) == 0 ? 0 : draw_size(random_, pool_.is_large && n == 1);
    pool_.largest.bind(Dim(name), std::ranges::max(sizes));
    return dims_.emplace_back(name, sizes);
  }

  void draw_input(const std::string& name, DType dtype) {
    std::vector<Sized> dims;
    int64_t elements = 1;
    for (int64_t n = std::array{1, 2, 2, 2, 3, 3, 4, 4}[below(8)]; n > 0; --n) {
      const Sized dim = draw_dim(fmt::format("{}{}", name, n), dims.empty());
      const int64_t with_it = elements * std::max<int64_t>(std::ranges::max(dim.second), 1);
      if (with_it > max_elements_ / 2) continue;
      elements = with_it;
      dims.push_back(dim);
    }
    declared_.push_back({name, dtype, transformed(dims, std::mem_fn(&Sized::first))});
    for (size_t n = 0; n < kSamples; ++n) {
      const Ints shape = transformed(dims, [&](const Sized& dim) { return dim.second[n]; });
      Tensor& tensor = samples_[n][name] = draw_tensor(random_, dtype, shape);
      if (is_float(dtype) && tensor.size() > 0 && below(20) == 0)
        tensor.set(below(tensor.size()), NAN);
      if (below(3) != 0) tensor.set_offsets(draw_offsets(shape[0]));
    }
  }

  /// Mostly the same for the same number of rows, since others may not meet.
  Ints draw_offsets(int64_t rows) {
    Ints& offsets = offsets_[rows];
    if (!offsets.empty() && below(8) != 0) return offsets;
    offsets = {0, rows};
    for (int64_t cuts = std::array<int64_t, 6>{0, 1, 2, 3, 5, kMostSequences - 1}[below(6)];
         cuts > 0; --cuts)
      offsets.push_back(below(rows + 1));
    std::ranges::sort(offsets);
    return offsets;
  }

  /// The results for the first sample. Nothing if they fail a check.
  static std::optional<std::vector<Tensor>> rehearse(const std::vector<Item>& results,
                                                     const Pool& pool, Rehearsal& rehearsal) {
    try {
      return rehearsal.evaluate(transformed(results, std::mem_fn(&Item::value)), pool.weights);
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// The same step again, with no loop and no branch. It takes the state from before that step.
  std::optional<std::vector<Tensor>> unrolled(const Kind& kind, Random random, Pool pool,
                                              Trace trace, Rehearsal rehearsal) const {
    const Trace::Scope scope(trace);
    pool.unrolls = &rehearsal;
    try {
      return rehearse(Step{random, pool, kind.takes}.take(kind, max_elements_), pool, rehearsal);
    } catch (const InputError&) {
      return std::nullopt;
    } catch (const ShapeError&) {
      return std::nullopt;  // Sizes that are constants now are checked this early.
    }
  }

  /// Changes nothing if it throws.
  void apply(const Kind& kind, Random& random) {
    const Random first_draws = random;
    Trace trace = trace_;
    Pool pool = pool_;
    Rehearsal rehearsal = rehearsal_;
    const Trace::Scope scope(trace);
    Step step{random, pool, kind.takes};
    const std::vector<Item> results = step.take(kind, max_elements_);
    const bool can_unroll = std::exchange(pool.can_unroll, std::nullopt).value_or(false);
    if (can_unroll || trace.levels()[0].effects != trace_.levels()[0].effects) {
      const auto got = rehearse(results, pool, rehearsal);
      const auto expected =
          can_unroll ? unrolled(kind, first_draws, pool_, trace_, rehearsal_) : std::nullopt;
      // A region computes all that it reads from outside, even for a side that is not taken.
      Rehearsal before = rehearsal_;
      if (expected && (got || rehearse(pool_.items, pool_, before)))
        require_same(kind, got, *expected, results);
      // No guard sees a computed size, so an operator that cannot take it would fail the run.
      if (!got) throw ShapeError("the first sample fails a check");
    }
    if (!step.one_in(6))
      std::erase_if(outputs_, [&](const Item& item) { return item.value == step.operand; });
    append(outputs_, results);
    kinds_.push_back(kind.name);
    trace_ = std::move(trace);
    pool_ = std::move(pool);
    rehearsal_ = std::move(rehearsal);
  }

  Random random_;
  Pool pool_;
  int64_t max_elements_;
  std::vector<const Kind*> menu_;
  std::vector<Sized> dims_;
  std::vector<TensorInfo> declared_;
  std::vector<Tensors> samples_;
  std::map<int64_t, Ints> offsets_;
  Trace trace_;
  Rehearsal rehearsal_;
  std::vector<Item> outputs_;
  std::vector<std::string> kinds_;
};

}  // namespace

Recipe Recipe::draw(uint64_t seed) {
  Random random(~seed);
  // Most are short, since a fault seldom needs more than a few steps and each costs a compile.
  const auto length = [&] { return random.integer(kFewestSteps + 1, kMostSteps); };
  Recipe recipe{seed, std::vector<uint64_t>(std::min({length(), length(), length(), length()}))};
  for (uint64_t& step : recipe.steps) step = random.integer(0, INT32_MAX);
  return recipe;
}

Recipe shrink(const Recipe& whole, const std::function<bool(const Recipe&)>& fails) {
  Recipe recipe{whole.seed, {}};
  while (recipe.steps.size() < whole.steps.size() && !fails(recipe))
    recipe.steps.push_back(whole.steps[recipe.steps.size()]);
  for (size_t n = recipe.steps.size(); n-- > 0;) {
    Recipe smaller = recipe;
    smaller.steps.erase(smaller.steps.begin() + static_cast<ptrdiff_t>(n));
    if (fails(smaller)) recipe = smaller;
  }
  return recipe;
}

RandomGraph build(const Recipe& recipe) {
  Builder builder(recipe.seed);
  for (const uint64_t seed : recipe.steps) builder.add_step(seed);
  return std::move(builder).finish();
}

testing::AssertionResult matches(const Tensor& got, const Tensor& expected, bool is_exact) {
  if (is_exact) return close(got, expected, 0, 0);
  // A half float may have been rounded to the other side.
  const double last_place = got.dtype() == DType::bf16  ? 0x1p-7
                            : got.dtype() == DType::f16 ? 0x1p-10
                                                        : 0;
  return close(got, expected, 2e-4, 2e-4 + last_place);
}

std::vector<std::string> kind_names() { return transformed(kinds(), std::mem_fn(&Kind::name)); }

}  // namespace cinter::test
