// Random networks of the layers that the random graphs are too small for: those that Winograd's
// method, chains and blocked sums serve. The reference is the interpreter before any pass.
#include <set>

#include "tests/support/random/cases.h"

namespace cinter::test {
namespace {

constexpr int64_t kKinds = 9;

/// Over [n, channels, h, w], in which each of n, h and w is open or not.
class Network {
 public:
  explicit Network(uint64_t seed) : random_(seed), is_signal_(one_in(3)) {
    const auto dim = [&](const char* name, int64_t size) {
      return one_in(4) ? Dim(size) : Dim(name);
    };
    shape_ = {dim("n", 2), channels(), is_signal_ ? Dim(1) : dim("h", 10), dim("w", 21)};
    Value x = b_.create_input(DType::f32, shape_, "x");
    // The kinds take turns as the first, so that a few seeds have them all.
    x = epilogue(layer(x, static_cast<int64_t>(seed % kKinds)), x);
    for (int64_t more = random_.integer(0, 2); more > 0; --more)
      x = epilogue(layer(x, random_.integer(0, kKinds - 1)), x);
    program_ = b_.build({{"y", x}});
  }

  const frontend::Source& source() const { return program_->source(); }

  Tensors sample() {
    const Ints most = {2, 0, 11, is_signal_ ? 120 : 19};
    Ints shape;
    for (const Dim& dim : shape_)
      shape.push_back(dim.constant() ? *dim.constant() : random_.integer(1, most[shape.size()]));
    return {{"x", random_.normal(shape)}};
  }

 private:
  bool one_in(int64_t count) { return random_.integer(1, count) == 1; }
  int64_t channels() { return 8 * random_.integer(3, 5) + (one_in(3) ? random_.integer(1, 7) : 0); }
  Value weight(const Ints& shape, int64_t terms) {
    return b_.constant(random_.normal(shape, 1 / std::sqrt(terms)));
  }

  Value convolution(const Value& x, bool is_depthwise) {
    const int64_t in = x.dim(1).constant().value();
    const Ints taps = {is_signal_ || one_in(4) ? 1 : 3, is_signal_ ? random_.integer(2, 7) : 3};
    const Ints apart = {one_in(4) ? 2 : 1, one_in(3) ? random_.integer(2, 3) : 1};
    const Ints pads = {taps[0] / 2 * apart[0], taps[1] / 2 * apart[1]};
    const Ints shape = {is_depthwise || one_in(2) ? in : channels(), is_depthwise ? 1 : in, taps[0],
                        taps[1]};
    return b_.conv2d(x, weight(shape, shape[1] * taps[0] * taps[1]), {1, one_in(8) ? 2 : 1}, pads,
                     apart, is_depthwise ? in : 1);
  }

  Value attention(const Value& x) {
    const Value rows = b_.transpose(x, {0, 2, 3, 1});
    if (one_in(2))
      return b_.transpose(b_.attention(rows, b_.tanh(rows), rows, {}, one_in(2)), {0, 3, 1, 2});
    const Value keys = one_in(3) ? b_.reduce_max(rows, {1}, true) : rows;  // One for all heads.
    const Value scores = b_.scale(b_.matmul(b_.tanh(rows), keys, false, true), 0.2, 0);
    return b_.matmul(b_.transpose(x, {0, 2, 1, 3}), b_.softmax(scores), false, true);
  }

  Value layer(const Value& x, int64_t kind) {
    const int64_t in = x.dim(1).constant().value(), out = channels();
    switch (kind) {
      case 0: return b_.conv2d(b_.relu(convolution(x, true)), weight({out, in, 1, 1}, in));
      case 1:
        return b_.conv2d_transpose(x, weight({in, out, 1, 6}, 3 * in), {1, 2},
                                   {0, random_.integer(0, 2)});
      case 2: {
        const Value y = attention(x);
        return y.shape() == x.shape() ? y : b_.transpose(y, {0, 2, 1, 3});
      }
      case 3: {
        const Value wide = b_.relu(b_.matmul(b_.transpose(x, {0, 2, 3, 1}), weight({in, 600}, in)));
        return b_.transpose(b_.matmul(wide, weight({600, out}, 600)), {0, 3, 1, 2});
      }
      case 4: {  // Their tiles may differ.
        const Value one = convolution(x, false), other = convolution(x, false);
        return one.shape() == other.shape() ? b_.add(one, other) : one;
      }
      default: return convolution(x, false);
    }
  }

  Value epilogue(Value y, const Value& x) {
    if (one_in(2)) y = b_.add(y, weight({y.dim(1).constant().value(), 1, 1}, 4));
    if (one_in(2)) y = one_in(2) ? b_.relu(y) : b_.tanh(y);
    if (y.shape() == x.shape() && one_in(2)) y = b_.add(y, x);
    if (one_in(8)) y = b_.concat({y, b_.tanh(y)}, 1);
    return one_in(8) ? b_.pool2d(y, "max", {1, 3}, {1, 2}, {0, 1}) : y;
  }

  Random random_;
  bool is_signal_;
  NetBuilder b_;
  Shape shape_;
  std::optional<Program> program_;
};

TEST(RandomNetworks, GeneratedCodeMatchesTheInterpreter) {
  constexpr int64_t kUsualCount = 40;
  std::set<std::string> seen;
  int64_t cases = 0;
  for_each_case(kUsualCount, [&](uint64_t seed) {
    Network network(seed);
    Configuration configuration = Configuration::draw(seed);
    if (seed % 2 == 1) {
      configuration.has_tiny_caches = true;
      configuration.options.gemm = Gemm::jit;
    }
    frontend::Lowered lowered = configuration.lower(network.source());
    const std::string loops = join(lowered.module.kernels, "\n");
    for (const char* mark : {"first = ", "for block in", ", joint"}) {
      if ((loops + lowered.primitives.str()).find(mark) != std::string::npos) seen.insert(mark);
    }
    GuardedModel model = configuration.compile(std::move(lowered));
    for (const Side side : {Side::front, Side::back}) {
      const Tensors inputs = network.sample();
      const Tensor expected = frontend::interpret(network.source(), inputs).at("y");
      EXPECT_TRUE(close(model.run(inputs, side).value().at("y"), expected, 1e-4, 1e-4))
          << configuration.str() << ", x is " << inputs.at("x").str();
    }
    ++cases;
    return true;
  });
  EXPECT_TRUE(seen.size() == 3 || cases < kUsualCount) << "they have only " << join(seen);
}

}  // namespace
}  // namespace cinter::test
