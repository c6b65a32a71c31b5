// A user of the C++ API of release 0.1.0. It runs in the folder that models.py has filled.
#include <cinter/cinter.h>
#include <cinter/lang.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <type_traits>

namespace {

using namespace cinter;
using Numbers = std::vector<double>;
using Ints = std::vector<int64_t>;
using Names = std::vector<std::string>;

int failures = 0;

void check(bool holds, const char* what, int line) {
  if (!holds) std::printf("line %d: %s\n", line, what), ++failures;
}
#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

template <class Expected, class Action>
bool throws(Action action) {
  static_assert(std::is_base_of_v<Error, Expected> && std::is_base_of_v<std::runtime_error, Error>);
  try {
    action();
  } catch (const Expected&) {
    return true;
  } catch (const std::exception& other) {
    std::printf("another kind of error: %s\n", other.what());
  }
  return false;
}

Tensor noise(const Ints& shape) {
  static uint32_t seed = 1;
  Tensor result(DType::f32, shape);
  for (float& value : result.values<float>()) {
    seed = seed * 1664525U + 1013904223U;
    value = static_cast<float>(seed >> 8) / (1 << 24) - 0.5F;
  }
  return result;
}

Numbers numbers(const Tensor& tensor) {
  const auto values = tensor.values<float>();
  return {values.begin(), values.end()};
}

bool near(const Tensor& got, const Ints& shape, const Numbers& expected, double tolerance = 2e-5) {
  const auto close = [&](double a, double b) {
    return std::abs(a - b) <= tolerance * (1 + std::abs(b));
  };
  return got.shape() == shape && std::ranges::equal(numbers(got), expected, close);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// x w + bias, for matrices.
Numbers affine(const Tensor& x, const Tensor& w, const Numbers& bias = {}) {
  const int64_t rows = x.shape()[0], depth = w.shape()[0], width = w.shape()[1];
  Numbers result;
  for (int64_t n = 0; n < rows * width; ++n) {
    double sum = bias.empty() ? 0 : bias[n % width];
    for (int64_t k = 0; k < depth; ++k)
      sum += x.at(n / width * depth + k).real() * w.at(k * width + n % width).real();
    result.push_back(sum);
  }
  return result;
}

/// Paddle's GRU over projected rows. The weight holds a [d, 2d] block and then a [d, d] block.
Numbers plain_gru(const Numbers& in, const Tensor& weight, const Ints& offsets, bool reverse,
                  bool origin) {
  const int64_t d = weight.shape()[0];
  const Numbers w = numbers(weight);
  Numbers result(offsets.back() * d);
  for (size_t s = 0; s + 1 < offsets.size(); ++s) {
    Numbers h(d);
    for (int64_t t = offsets[s]; t < offsets[s + 1]; ++t) {
      const int64_t row = reverse ? offsets[s] + offsets[s + 1] - 1 - t : t;
      Numbers gates(in.begin() + row * 3 * d, in.begin() + (row + 1) * 3 * d);
      for (int64_t j = 0; j < 2 * d; ++j) {
        for (int64_t k = 0; k < d; ++k) gates[j] += h[k] * w[k * 2 * d + j];
        gates[j] = logistic(gates[j]);
      }
      for (int64_t j = 0; j < d; ++j) {
        for (int64_t k = 0; k < d; ++k)
          gates[2 * d + j] += gates[d + k] * h[k] * w[2 * d * d + k * d + j];
      }
      for (int64_t j = 0; j < d; ++j) {
        const double admitted = origin ? 1 - gates[j] : gates[j];
        result[row * d + j] = h[j] += admitted * (std::tanh(gates[2 * d + j]) - h[j]);
      }
    }
  }
  return result;
}

const Options kOneThread{.threads = 1};
Options with_passes(Names passes) { return {.threads = 1, .passes = std::move(passes)}; }

void tensors() {
  Tensor a = Tensor::from<int32_t>({2, 2}, {1, 2, 3, 4}), shared = a.reshaped({4}),
         copy = a.clone();
  a.set(3, 9);
  CHECK(shared.at(3).integer() == 9 && copy.at(3).integer() == 4 &&
        a.cast(DType::f64).values<double>()[3] == 9);
  CHECK(a.str() == "int32[2,2]" && a.size() == 4 && a.bytes() == 16 && a.rank() == 2);
  CHECK(Tensor::scalar(2.5F).rank() == 0 && parse_dtype("float16") == DType::f16 &&
        name_of(DType::u8) == "uint8");
  CHECK(2 * (Dim("n") + 1) - Dim("n") == Dim("n") + 2 && Dim(3).constant() == 3 &&
        !Dim("n").constant());
}

void pass_versions() {
  const Names names = pass_names();
  for (const char* name :
       {"fc_gru_fuse_pass", "mul_gru_fuse_pass", "multi_gru_fuse_pass", "multi_gru_seq_fuse_pass",
        "conv_bn_fuse_pass", "fc_fuse_pass", "fc_act_onednn_fuse_pass"}) {
    check(is_compatible(name) && std::ranges::count(names, name) == 1, name, __LINE__);
  }
  CHECK(is_compatible("fc_act_mkldnn_fuse_pass") && !is_compatible("no_such_pass"));
}

void fc_and_mish() {
  const Tensor w = noise({5, 7}), bias = noise({7}), x = noise({3, 5});
  NetBuilder b("fc_mish");
  const Value y = b.mish(
      b.fc(b.create_input(DType::f32, {"batch", 5}, "x"), b.constant(w), b.constant(bias), 1));
  CHECK(y.str() == "float32[batch,7]" && y.dtype() == DType::f32 && y.rank() == 2 &&
        y.dim(-1) == 7);
  const Program program = b.build({{"y", y}});
  CHECK(program.inputs().at(0).name == "x" && program.output_names() == Names{"y"});
  Numbers expected = affine(x, w, numbers(bias));
  for (double& v : expected) v *= std::tanh(std::log1p(std::exp(v)));
  const Model fused = compile(program, with_passes({"fc_act_mkldnn_fuse_pass"}));
  const Model unfused = compile(program, with_passes({}));
  CHECK(near(fused.run({{"x", x}}).at("y"), {3, 7}, expected) && fused.ops() == Names{"fc"});
  CHECK(near(unfused.run({{"x", x}}).at("y"), {3, 7}, expected) &&
        unfused.ops() == Names{"fc", "mish"});
  CHECK(fused.run({{"x", noise({11, 5})}}).at("y").shape() == Ints{11, 7} &&
        fused.compilations() == 1);
}

void ragged_grus() {
  const Ints offsets = {0, 4, 4, 5, 9};
  const Tensor wx = noise({5, 18}), wh = noise({6, 18}), wr = noise({6, 18}), bias = noise({1, 18});
  Tensor x = noise({9, 5});
  x.set_offsets(offsets);
  const Numbers projected = affine(x, wx, numbers(bias));
  NetBuilder b;
  const Value in = b.create_input(DType::f32, {-1, 5}, "x"), cx = b.constant(wx),
              cb = b.constant(bias);

  const Value h =
      b.gru(b.fc(in, cx, cb), b.constant(wh), {}, {}, {.is_reverse = true, .origin_mode = true});
  const Model single = compile(b.build({{"h", h}}), with_passes({"fc_gru_fuse_pass"}));
  const Tensor got = single.run({{"x", x}}).at("h");
  CHECK(near(got, {9, 6}, plain_gru(projected, wh, offsets, true, true)) &&
        got.offsets() == offsets);
  CHECK(single.ops() == Names{"fusion_gru"});

  const Value ahead = b.fusion_gru(in, cx, b.constant(wh), cb);
  const Value back = b.fusion_gru(in, cx, b.constant(wr), cb, {}, {.is_reverse = true});
  const Model both = compile(b.build({{"h", b.concat({ahead, back}, 1)}}), kOneThread);
  const Numbers halves[] = {plain_gru(projected, wh, offsets, false, false),
                            plain_gru(projected, wr, offsets, true, false)};
  Numbers expected;
  for (int n = 0; n < 9 * 12; ++n) expected.push_back(halves[n / 6 % 2][n / 12 * 6 + n % 6]);
  CHECK(near(both.run({{"x", x}}).at("h"), {9, 12}, expected) && both.ops() == Names{"multi_gru"});
}

void own_cell() {
  const Ints offsets = {0, 2, 7};
  const Tensor u = noise({4, 4}), start = noise({1, 4});
  Tensor x = noise({7, 4});
  x.set_offsets(offsets);
  NetBuilder b;
  const Value in = b.create_input(DType::f32, {"rows", 4}, "x");
  const NetBuilder::Step step = [&](const Values& rows, const Values& states) {
    const Value next =
        b.multiply(b.sigmoid(rows[0]), b.tanh(b.add(rows[0], b.matmul(states[0], b.constant(u)))));
    return NetBuilder::StepResults{.states = {next}, .outputs = {b.scale(next, 2, 1)}};
  };
  const auto [states, outputs] = b.scan({in}, {b.constant(start)}, step);
  const Program program =
      b.build({{"last", states[0]}, {"all", outputs[0]}, {"sum", b.sequence_pool(in, "SUM")}});
  const Tensors got = compile(program, kOneThread).run({{"x", x}});
  Numbers all, last, sums(8);
  for (int s = 0; s < 2; ++s) {
    Tensor h = start.clone();
    for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
      const Numbers recurrent = affine(h, u);
      for (int j = 0; j < 4; ++j) {
        const double v = x.at(row * 4 + j).real();
        h.set(j, logistic(v) * std::tanh(v + recurrent[j]));
        all.push_back(2 * h.at(j).real() + 1);
        sums[s * 4 + j] += v;
      }
    }
    for (const double v : numbers(h)) last.push_back(v);
  }
  CHECK(near(got.at("all"), {7, 4}, all) && near(got.at("last"), {2, 4}, last) &&
        near(got.at("sum"), {2, 4}, sums));
}

void gradients_and_constants() {
  const Tensor x = noise({3, 4}), w = noise({4, 2}), seed = noise({3, 2});
  NetBuilder b;
  const Value in = b.create_input(DType::f32, {"batch", 4}, "x"),
              weight = b.create_input(DType::f32, {4, 2}, "w");
  const Values grads = b.gradients({b.tanh(b.matmul(in, weight))}, {in, weight},
                                   {b.create_input(DType::f32, {"batch", 2}, "seed")});
  const Values reshaped = b.reshape2(weight, {2, -1});
  const Program program =
      b.build({{"dx", grads[0]},
               {"dw", grads[1]},
               {"back", b.reshape2_grad(reshaped[0], reshaped[1])},
               {"filled", b.fill_constant({2}, 123.456, DType::i32)},
               {"text", b.fill_constant({1}, std::string("1024"), DType::f32)}});
  const Tensors got = compile(program, kOneThread).run({{"x", x}, {"w", w}, {"seed", seed}});
  const Numbers product = affine(x, w);
  Numbers dx(12), dw(8);
  for (int n = 0; n < 6; ++n) {
    const double slope = seed.at(n).real() * (1 - std::pow(std::tanh(product[n]), 2));
    for (int k = 0; k < 4; ++k) {
      dx[n / 2 * 4 + k] += slope * w.at(k * 2 + n % 2).real();
      dw[k * 2 + n % 2] += slope * x.at(n / 2 * 4 + k).real();
    }
  }
  CHECK(near(got.at("dx"), {3, 4}, dx) && near(got.at("dw"), {4, 2}, dw) &&
        near(got.at("back"), {4, 2}, numbers(w)));
  CHECK(got.at("filled").values<int32_t>()[1] == 123 && near(got.at("text"), {1}, {1024}));
}

void files_contexts_and_streams() {
  Tensor w(DType::f32, {8, 8});
  Numbers bias;
  for (int n = 0; n < 64; ++n) w.set(n, (n * 7 % 11 - 5) / 8.0);
  for (int n = 0; n < 8; ++n) bias.push_back((n - 3) / 4.0);
  const Tensor x = noise({1, 8});
  Numbers inner = affine(x, w, bias), h(8), y(8);
  for (double& v : inner) v = std::max(v, 0.0);
  const auto advance = [&] {
    for (int j = 0; j < 8; ++j) h[j] = std::tanh(inner[j] + h[j]), y[j] = h[j] + x.at(j).real();
    return y;
  };
  const Tensors inputs = {{"x", x}, {"h", Tensor(DType::f32, {1, 8})}};
  const Options spelled{.threads = 1,
                        .isa = Isa::portable,
                        .precision = Precision::bf16,
                        .gemm = Gemm::jit,
                        .profile = true,
                        .cache = false,
                        .progress = false};
  Context profiled(compile(read_program("cell.onnx", {.outputs = {"inner"}}), spelled));
  Tensors results;
  profiled.run(inputs, results);
  CHECK(near(results.at("inner"), {1, 8}, inner, 2e-2) && !profiled.profile().at(0).kernel.empty());

  const Model model = load("cell.onnx", kOneThread);
  CHECK(model.inputs().at(1).name == "h" && model.output_names() == Names{"y", "h_next"});
  float mine[8] = {};
  Tensors outputs = {{"y", Tensor::view(DType::f32, {1, 8}, mine)}};
  Context context(model);
  context.set_threads(1);
  context.run(inputs, outputs);
  const Numbers first = advance();
  CHECK(near(Tensor::view(DType::f32, {8}, mine), {8}, first) &&
        near(outputs.at("h_next"), {1, 8}, h));
  CHECK(context.threads() == 1 && context.workspace_bytes() >= 0 &&
        load("cell.onnx", kOneThread).cache_hits() == 1);

  Stream stream(model, {{"h_next", "h"}});
  CHECK(near(stream.run({{"x", x}}).at("y"), {1, 8}, first));
  CHECK(near(stream.run({{"x", x}}).at("y"), {1, 8}, advance()));
  CHECK(throws<InputError>([&] { stream.run({{"x", noise({1, 3})}}); }) &&
        near(stream.state().at("h"), {1, 8}, h));
  CHECK(near(Stream(model, stream.ties(), stream.state()).run({{"x", x}}).at("y"), {1, 8},
             advance()));
  stream.reset();
  stream.run({{"x", x}}, outputs);
  CHECK(near(outputs.at("y"), {1, 8}, first));

  const Model pool = compile(read_program("pool", {.params = "pool.params"}), kOneThread);
  CHECK(near(pool.run({{"rows", x}}).at("pooled"), {1, 8}, affine(x, w)));
  CHECK(throws<InputError>([&] { model.run({{"x", x}}); }));
}

void own_kernels() {
  using namespace cinter::lang;
  Function f("kernels");
  const Axis i("i", "rows"), j("j", 20), k("k", 9), t("t", "rows");
  const Buffer a = f.input("a", DType::f32, {"rows", 9}), w = f.input("w", DType::f32, {9, 20});
  const Buffer product = f.reduce("product", {i, j}, Combine::sum, {k}, a(i, k) * w(k, j));
  const Buffer twice = f.compute("twice", {i, j}, 2 * product(i, j));
  const Buffer gated = f.compute("gated", {i, j}, select(twice(i, j) > 0, sigmoid(twice(i, j)), 0));
  const Buffer decayed = f.scan(t, Direction::forward, [&](Step& step) {
    const Buffer state = step.state("decayed", {j}, 0.0F);
    return step.update(state, {j}, 0.5 * state(j) + gated(step.position(), j));
  });
  Schedule s(f, {decayed});
  s.compute_inline(twice);
  CHECK(throws<ScheduleError>([&] { s.parallel(product, k); }));
  const auto [i_outer, j_outer, i_inner, j_inner] = s.tile(product, i, j, 4, 16);
  s.tensorize(product, i_inner, j_inner);
  s.parallel(product, i_outer);
  s.unroll(gated, s.split(gated, j, 4).second);
  s.vectorize(decayed, j);
  CHECK(!s.str().empty());

  const Tensor x = noise({7, 9}), weights = noise({9, 20});
  Numbers expected = affine(x, weights);
  for (size_t n = 0; n < expected.size(); ++n) {
    expected[n] =
        (expected[n] > 0 ? logistic(2 * expected[n]) : 0) + (n < 20 ? 0 : 0.5 * expected[n - 20]);
  }
  CHECK(near(lang::compile(s, kOneThread).run({{"a", x}, {"w", weights}}).at("decayed"), {7, 20},
             expected));
}

void errors() {
  NetBuilder b;
  const Value x = b.create_input(DType::f32, {2, 3}, "x");
  CHECK(throws<ShapeError>([&] { b.matmul(x, x); }));
  CHECK(throws<ShapeError>([&] { b.reshape(x, {5}); }));
  CHECK(throws<InputError>([&] { noise({3, 1}).set_offsets({0, 2}); }));
  CHECK(throws<InputError>(
      [&] { compile(b.build({{"y", b.relu(x)}}), with_passes({"no_such_pass"})); }));
  CHECK(throws<FileError>([&] { load("missing.onnx"); }));
  CHECK(throws<UnsupportedError>([&] { load("alien.onnx"); }));
}

}  // namespace

int main() {
  int number = 0;
  for (const auto part :
       {tensors, pass_versions, fc_and_mish, ragged_grus, own_cell, gradients_and_constants,
        files_contexts_and_streams, own_kernels, errors}) {
    ++number;
    try {
      part();
    } catch (const std::exception& error) {
      std::printf("part %d threw: %s\n", number, error.what());
      ++failures;
    }
  }
  return failures != 0;
}
