// Random ONNX files with their nodes shuffled, against float64 loops. Branches read values of the
// graphs around them, which no list of inputs shows.
#include <cmath>

#include "tests/support/onnx_writer.h"
#include "tests/support/random/cases.h"

namespace cinter::test {
namespace {

constexpr int64_t kLength = 5;

struct Known {
  std::string name;
  Reals expected;
};

class Drawing {
 public:
  explicit Drawing(uint64_t seed) : random(seed) {
    std::vector<Known> visible;
    for (const std::string name : {"a", "b", "c"}) {
      Tensor value = random.normal({kLength});
      const bool has_default = name != "a" && coin();
      has_default ? onnx.input_with_default(name, value) : onnx.input(name, DType::f32, {"n"});
      if (!has_default || coin()) value = inputs[name] = random.normal({kLength});
      visible.push_back({name, reals_of(value)});
    }
    inputs[onnx.input("flag", DType::boolean, {})] = Tensor::scalar(flag_);
    expected = fill(onnx, visible, "y", 2);
  }

  Random random;
  OnnxWriter onnx;
  Tensors inputs;
  Reals expected;

 private:
  bool coin() { return random.integer(0, 1) == 0; }

  /// Returns what the graph's output must be.
  Reals fill(OnnxWriter& graph, std::vector<Known> visible, const std::string& output, int depth) {
    for (int64_t n = random.integer(0, 2 + 5 * depth); n > 0; --n) {
      const auto any = [&] { return visible[random.integer(0, std::ssize(visible) - 1)]; };
      const Known x = coin() ? visible.back() : any(), y = any();
      visible.push_back(depth > 0 && random.integer(0, 4) == 0 ? branch(graph, visible, depth)
                                                               : arithmetic(graph, x, y));
    }
    graph.output(visible.back().name, output);
    return visible.back().expected;
  }

  Known arithmetic(OnnxWriter& graph, const Known& x, const Known& y) {
    const bool subtracts = coin();
    Known z{graph.op("Tanh", {graph.op(subtracts ? "Sub" : "Mul", {x.name, y.name})})};
    for (size_t n = 0; n < kLength; ++n) {
      const double a = x.expected[n], b = y.expected[n];
      z.expected.push_back(std::tanh(subtracts ? a - b : a * b));
    }
    return z;
  }

  Known branch(OnnxWriter& graph, const std::vector<Known>& visible, int depth) {
    Known z{graph.op("If", {"flag"})};
    for (const bool side : {true, false}) {
      // Both branches use the same names, as exporters' do.
      OnnxWriter body(20, z.name);
      const Reals result = fill(body, visible, z.name + ".result", depth - 1);
      if (side == flag_) z.expected = result;
      graph.attach("If", side ? "then_branch" : "else_branch", body);
    }
    return z;
  }

  bool flag_ = coin();
};

TEST(RandomGraphs, TheNodesOfAFileMayComeInAnyOrder) {
  for_each_case(60, [](uint64_t seed) {
    Drawing drawn(seed);
    const std::string file = with_shuffled_nodes(drawn.onnx.bytes(), drawn.random);
    const Model model = load_bytes(bytes_of(file), Configuration::draw(seed).options);
    EXPECT_TRUE(close(model.run(drawn.inputs).at("y"), drawn.expected, 1e-4, 1e-4));
    return true;
  });
}

}  // namespace
}  // namespace cinter::test
