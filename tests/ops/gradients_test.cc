#include "hlir/ops/elementwise.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/shape.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;
using lang::ScalarOp;

class GradientConformance : public testing::Test {
 protected:
  Tensor any(const Ints& shape) { return random_.normal(shape, 1, f64); }
  Tensor within(double low, double high) { return random_.uniform({5}, low, high, f64); }
  Tensor ids(const Ints& values) { return Tensor::from({std::ssize(values)}, values); }

  Random random_;
};

TEST_F(GradientConformance, EveryScalarOp) {
  std::vector<OpCase> table;
  const auto add = [&](ScalarOp op, const std::vector<Tensor>& inputs) {
    table.push_back({std::string(name_of(op)), inputs, OP(hlir::map(op, {in.begin(), in.end()}))});
  };
  for (auto op = ScalarOp::sqrt; op <= ScalarOp::atanh;
       op = static_cast<ScalarOp>(static_cast<int>(op) + 1))
    add(op, {op == ScalarOp::acosh ? within(1.1, 3) : within(0.1, 0.9)});
  for (const ScalarOp op : {ScalarOp::neg, ScalarOp::abs, ScalarOp::cbrt}) add(op, {any({9})});
  for (const ScalarOp op : {ScalarOp::add, ScalarOp::sub, ScalarOp::mul, ScalarOp::div,
                            ScalarOp::rem, ScalarOp::min, ScalarOp::max, ScalarOp::atan2}) {
    add(op, {any({9}), any({9})});
  }
  add(ScalarOp::pow, {within(0.5, 2), any({5})});
  table.push_back({"select",
                   {any({9}), any({9})},
                   OP(b.select(b.less_than(in[0], in[1]), b.sin(in[0]), in[1]))});
  table.push_back({"shared", {any({5})}, OP(b.multiply(b.exp(in[0]), b.add(in[0], in[0])))});
  table.push_back({"unused", {any({5}), any({2})}, OP(b.exp(in[0]))});
  table.push_back({"smooth at 0",
                   {Tensor(f64, {2})},
                   OP(b.sum({b.softplus(in[0]), b.mish(in[0]), b.gelu(in[0]), b.swish(in[0])}))});
  check_gradients(table);
}

TEST_F(GradientConformance, IndexMaps) {
  const auto combined = [](lang::Combine how) {
    return OP(hlir::put(in[0], in[1], hlir::constant(Tensor::from({3}, Ints{1, 0, 1})), 0, how));
  };
  check_gradients({
      {"reshape", {any({3, 4})}, OP(b.reshape(in[0], {2, -1, 3}))},
      {"transpose", {any({2, 1, 3, 2})}, OP(b.transpose(in[0], {2, 3, 1, 0}))},
      {"both", {any({3, 4})}, OP(b.reshape(b.transpose(in[0], {1, 0}), {2, 6}))},
      {"broadcast",
       {any({3, 1}), any({2, 1, 4}), any({})},
       OP(b.multiply(b.add(in[0], in[1]), in[2]))},
      {"prefix", {any({4, 3})}, OP(b.slice(in[0], {0}, {0}, {2}))},
      {"slice", {any({4, 5})}, OP(b.slice(in[0], {0, 1}, {1, 4}, {2, 0}, {1, -2}, {0}))},
      {"slices that overlap, repeat and leave gaps",
       {any({2, 9})},
       OP(b.sum({b.sin(b.slice(in[0], {1}, {1}, {3})), b.cos(b.slice(in[0], {1}, {2}, {4})),
                 b.exp(b.slice(in[0], {1}, {6}, {8})), b.tanh(b.slice(in[0], {1}, {6}, {8}))}))},
      {"a row, broadcast", {any({3, 2})}, OP(b.broadcast_to(b.split(in[0], {3})[1], {4, 2}))},
      {"reverse", {any({2, 3})}, OP(b.reverse(in[0], {1}))},
      {"repeat", {any({2, 3})}, OP(b.repeat(in[0], 3, 1))},
      {"concat", {any({2, 3}), any({2, 1})}, OP(b.concat({in[0], in[1], in[0]}, 1))},
      {"gather", {any({4, 3}), ids({2, 0, 2})}, OP(b.gather(in[0], in[1]))},
      {"gather_nd",
       {any({4, 3}), ids({2, 0, 2, 0, 1, 1}).reshaped({3, 2})},
       OP(b.gather_nd(in[0], in[1]))},
      {"lookup", {any({4, 3}), ids({2, 1, 2})}, OP(b.lookup_table_v2(in[0], in[1], 1))},
      {"slice_assign", {any({5}), any({2})}, OP(b.slice_assign(in[0], in[1], {0}, {1}, {5}, {2}))},
      {"scatter_assign",
       {any({4, 2}), any({3, 2}), ids({2, 0, 2})},
       OP(b.scatter_assign(in[0], in[1], in[2]))},
      {"scatter_add",
       {any({4, 2}), any({3, 2}), ids({2, 0, 2})},
       OP(b.scatter_add(in[0], in[1], in[2]))},
      {"scatter max", {any({3, 4}), any({3, 4})}, combined(lang::Combine::max)},
      {"scatter min", {any({3, 4}), any({3, 4})}, combined(lang::Combine::min)},
  });
}

TEST_F(GradientConformance, ReductionsAndProducts) {
  check_gradients({
      {"sum", {any({2, 3, 4})}, OP(b.reduce_sum(in[0], {0, 2}))},
      {"mean", {any({2, 3})}, OP(b.reduce_mean(in[0]))},
      {"max", {any({2, 3, 4})}, OP(b.reduce_max(in[0], {0, 2}, true))},
      {"min", {any({3, 4})}, OP(b.reduce_min(in[0], {1}))},
      {"product",
       {tensor_of(f64, {3, 3}, {2, -3, 0.5, 4, 0, 1.5, 0, 2, 0})},
       OP(b.reduce_prod(in[0], {1}))},
      {"matmul", {any({2, 1, 4, 3}), any({3, 2, 4})}, OP(b.matmul(in[0], in[1], true, true, 0.5))},
      {"square", {any({3, 3})}, OP(b.matmul(in[0], in[0]))},
      {"vector", {any({3}), any({3, 2})}, OP(b.matmul(in[0], in[1]))},
      {"lone label", {any({2, 3}), any({3})}, OP(hlir::contract(in[0], "ij", in[1], "j", "j"))},
      {"fc and mish",
       {any({2, 3, 5}), any({5, 17}), any({17})},
       OP(b.mish(b.fc(in[0], in[1], in[2], 2)))},
      {"fc with mish",
       {any({3, 5}), any({5, 4}), any({4})},
       OP(b.fc(in[0], in[1], in[2], 1, Activation::mish()))},
      {"softmax", {any({2, 5})}, OP(b.softmax(in[0]))},
      {"layer_norm", {any({2, 5}), any({5}), any({5})}, OP(b.layer_norm(in[0], in[1], in[2]))},
      {"second order", {any({4})}, OP(b.gradients({b.multiply(b.sin(in[0]), in[0])}, {in[0]}))},
  });
}

TEST_F(GradientConformance, KeepsSizesOpenAndStopsAtAnInnerValue) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 2}, "x"), w = b.constant(floats({2}, {3, 5}));
  const Value inner = b.multiply(x, w), y = b.cast(b.relu(inner), f64);
  const Values found = b.gradients({y}, {x, w, inner});
  const Tensors out =
      compile(b.build({{"x", found[0]}, {"w", found[1]}, {"inner", found[2]}}), options())
          .run({{"x", floats({3, 2}, {1, -1, 0, 2, 4, 3})}});
  EXPECT_TRUE(close(out.at("x"), {3, 0, 0, 5, 3, 5}));
  EXPECT_TRUE(close(out.at("w"), floats({2}, {5, 5})));
  EXPECT_TRUE(close(out.at("inner"), {1, 0, 0, 1, 1, 1}));
}

TEST(Gradients, ForAView) {
  NetBuilder b;
  const Value x = b.create_input(f32, {2, 2}, "x"), view = b.transpose(x, {1, 0});
  const Value squares = b.gradients({b.multiply(view, view)}, {view})[0];
  const Tensors got = compile(b.build({{"y", squares}})).run({{"x", floats({2, 2}, {1, 2, 3, 4})}});
  EXPECT_TRUE(close(got.at("y"), Reals{2, 6, 4, 8}));
}

TEST(Gradients, OfSlicesAreJoinedAndNotScattered) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 6}, "x");
  const Values gates = b.split(x, {3}, 1);
  const Value y = b.multiply(b.add(gates[0], gates[2]), gates[1]);
  const std::string graph = explain(b.build({{"dx", b.gradients({y}, {x})[0]}}), {}, "primitives");
  EXPECT_THAT(graph, testing::HasSubstr("concat along 1, joint"));
  EXPECT_THAT(graph, testing::Not(testing::HasSubstr("scatter")));
}

TEST(Gradients, SayWhatTheyCannotDo) {
  NetBuilder b;
  const Value x = b.create_input(f32, {3, 3}, "x"), w = b.create_input(f32, {1, 3}, "w");
  const Value hidden = b.cholesky(x), view = b.transpose(x, {1, 0});
  EXPECT_THAT([&] { b.gradients({b.sort(x, 0)}, {x}); },
              throws<UnsupportedError>("through a sort"));
  EXPECT_THAT([&] { b.gradients({hidden}, {x}); }, throws<UnsupportedError>("cholesky"));
  EXPECT_THAT([&] { b.gradients({b.reshape(view, {9})}, {view}); },
              throws<UnsupportedError>("is a view"));
  EXPECT_THAT([&] { b.gradients({b.argmax(x)}, {x}); }, throws<ShapeError>("floats"));
  EXPECT_THAT([&] { b.gradients({x}, {x}, {w}); },
              throws<ShapeError>("a seed must have shape [3,3]"));
  EXPECT_THAT([&] { b.gradients({x}, {x}, {x, x}); }, throws<ShapeError>("2 seeds for 1 outputs"));
  EXPECT_NO_THROW(b.gradients({b.exp(hidden)}, {hidden}));
}

}  // namespace
}  // namespace cinter::test
