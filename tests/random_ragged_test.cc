// Random graphs over inputs that share their sizes, dense and ragged and in any order, against
// float64 loops that keep their own account of where each value's rows came from.
#include <set>

#include "tests/support/random/cases.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

constexpr int64_t kHidden = 2, kWidth = 3 * kHidden;

/// A value of [rows, kWidth], and what it must be.
struct Known {
  Value value;
  Tensor expected;
  std::set<std::string> sources;
  /// Two different splits met on the way to it.
  bool is_refused = false;
};

class Drawing {
 public:
  explicit Drawing(uint64_t seed) : random_(seed), rows_(1 + below(below(4) == 0 ? 300 : 9)) {
    const std::array splits = {draw_offsets(), draw_offsets()};
    for (int64_t n = 2 + below(3); n > 0; --n) {
      const std::string name = fmt::format("x{}", n);
      // A declared size of 1 would be broadcast over the others' rows instead.
      const Dim rows = std::array<Dim, 4>{"rows", "rows", -1, rows_}[below(rows_ > 1 ? 4 : 3)];
      Tensor& tensor = inputs[name] = random_.normal({rows_, kWidth});
      if (below(4) != 0) tensor.set_offsets(splits[below(2)]);
      known.push_back({b.create_input(DType::f32, {rows, kWidth}, name), tensor, {name}});
    }
    for (int64_t n = 2 + below(6); n > 0; --n) {
      const Known x = any(), y = any();
      Known next = step(x, y);
      next.is_refused |= x.is_refused || splits_of(next.sources).size() > 1;
      known.push_back(next);
    }
  }

  std::set<Ints> splits_of(const std::set<std::string>& sources) const {
    std::set<Ints> splits;
    for (const std::string& name : sources) splits.insert(inputs.at(name).offsets());
    splits.erase(Ints{});
    return splits;
  }

  NetBuilder b;
  Tensors inputs;
  std::vector<Known> known;

 private:
  int64_t below(int64_t limit) { return random_.integer(0, limit - 1); }
  const Known& any() { return below(2) == 0 ? known.back() : known[below(std::ssize(known))]; }

  Ints draw_offsets() {
    Ints offsets = {0, rows_};
    for (int64_t n = below(rows_ + 1); n > 0; --n) offsets.push_back(below(rows_ + 1));
    std::ranges::sort(offsets);
    return offsets;
  }

  Ints offsets_of(const std::set<std::string>& sources) const {
    const std::set<Ints> splits = splits_of(sources);
    return splits.empty() ? Ints{0, rows_} : *splits.begin();
  }

  Tensor table(const std::function<double(int64_t row, int64_t column)>& element) const {
    Tensor result(DType::f64, {rows_, kWidth});
    for (int64_t n = 0; n < result.size(); ++n) result.set(n, element(n / kWidth, n % kWidth));
    return result;
  }
  static double at(const Known& x, int64_t row, int64_t column) {
    return x.expected.at(row * kWidth + column).real();
  }

  Known step(const Known& x, const Known& y) {
    std::set<std::string> both = x.sources;
    both.insert(y.sources.begin(), y.sources.end());
    switch (below(7)) {
      case 0:
        return {b.tanh(b.multiply(x.value, y.value)),
                table([&](int64_t r, int64_t c) { return std::tanh(at(x, r, c) * at(y, r, c)); }),
                both, y.is_refused};
      case 1:
        return {
            b.concat({b.slice(x.value, {1}, {0}, {1}), b.slice(y.value, {1}, {1}, {kWidth})}, 1),
            table([&](int64_t r, int64_t c) { return at(c == 0 ? x : y, r, c); }), both,
            y.is_refused};
      case 2: {
        // On the way the rows are another dim, and then part of a larger one.
        const Value turned = b.transpose(b.negative(b.transpose(x.value, {1, 0})), {1, 0});
        return {b.reshape(b.negative(b.reshape(turned, {-1, kHidden})), {-1, kWidth}), x.expected,
                x.sources};
      }
      case 3: return with_mean_of(x, y);
      case 4: return scanned_together(x, y, both);
      default: return recurrence(x);
    }
  }

  /// y's rows are summed away, so its split no longer matters.
  Known with_mean_of(const Known& x, const Known& y) {
    Reals means(kWidth);
    for (int64_t n = 0; n < y.expected.size(); ++n)
      means[n % kWidth] += y.expected.at(n).real() / static_cast<double>(rows_);
    return {b.add(b.reduce_mean(y.value, {0}), x.value),
            table([&](int64_t r, int64_t c) { return at(x, r, c) + means[c]; }), x.sources,
            y.is_refused};
  }

  Known scanned_together(const Known& x, const Known& y, const std::set<std::string>& both) {
    const auto decay = [&](const Values& rows, const Values& states) {
      const Value next = b.scale(b.add(states[0], b.subtract(rows[0], rows[1])), 0.25);
      return NetBuilder::StepResults{{next}, {next}};
    };
    const Ints offsets = offsets_of(both);
    Reals state(kWidth);
    return {
        b.scan({x.value, y.value}, {b.constant(Tensor(DType::f32, {1, kWidth}))}, decay).outputs[0],
        table([&](int64_t r, int64_t c) {
          return state[c] = ((contains(offsets, r) ? 0 : state[c]) + at(x, r, c) - at(y, r, c)) / 4;
        }),
        both, y.is_refused};
  }

  Known recurrence(const Known& x) {
    const ReferenceGru gru{.recurrent = random_.normal({kHidden, kWidth}, 0.4),
                           .reverse = below(2) == 0};
    const Value h = b.gru(x.value, b.constant(in_two_blocks(gru.recurrent)), {}, {},
                          {.is_reverse = gru.reverse});
    const Tensor states = gru.run(x.expected, offsets_of(x.sources));
    return {b.concat({h, h, h}, 1), table([&](int64_t r, int64_t c) {
              return states.at(r * kHidden + c % kHidden).real();
            }),
            x.sources};
  }

  Random random_;
  int64_t rows_;
};

TEST(RandomGraphs, AValueHasTheOffsetsOfTheInputsThatItsRowsCameFrom) {
  int refused = 0, ragged = 0, dense = 0;
  constexpr int64_t kUsualCount = 60;
  for_each_case(kUsualCount, [&](uint64_t seed) {
    const Drawing drawn(seed);
    const Known& y = drawn.known.back();
    const Model model = compile(drawn.b.build({{"y", y.value}}), Configuration::draw(seed).options);
    if (y.is_refused) {
      ++refused;
      EXPECT_THAT([&] { model.run(drawn.inputs); }, throws<InputError>("split differently"));
      return true;
    }
    const Tensor got = model.run(drawn.inputs).at("y");
    EXPECT_TRUE(close(got, reals_of(y.expected), 1e-4, 1e-4));
    const std::set<Ints> splits = drawn.splits_of(y.sources);
    EXPECT_EQ(got.offsets(), splits.empty() ? Ints{} : *splits.begin());
    ++(splits.empty() ? dense : ragged);
    return true;
  });
  EXPECT_TRUE(std::min({refused, ragged, dense}) > 0 || refused + ragged + dense < kUsualCount);
}

}  // namespace
}  // namespace cinter::test
