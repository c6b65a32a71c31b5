#include <cmath>
#include <numeric>

#include "runtime/support.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;

/// A tensor whose elements are those of `x` at other positions.
Tensor moved(const Tensor& x, const Ints& shape, const std::function<Ints(const Ints&)>& source) {
  return tabulate(x.dtype(), shape, [&](const Ints& i) { return scalar_at(x, source(i)); });
}

Tensor data(Random& random, const Ints& shape, DType dtype) {
  return dtype == boolean ? random.integers(shape, 0, 1, dtype)
                          : random.uniform(shape, -99, 99, dtype);
}

TEST(ShapeOpConformance, MovesElementsOfEveryDtype) {
  Random random;
  std::vector<OpCase> table;
  for (const DType t : {boolean, f16, f32, f64, u8, i8, i32, i64}) {
    const Tensor x = data(random, {3, 2, 17}, t), y = data(random, {3, 2, 13}, t);
    const auto joined = [&](const Ints& i) {
      return i[2] < 17 ? scalar_at(x, i) : scalar_at(y, {i[0], i[1], i[2] - 17});
    };
    const auto assigned = [&](const Ints& i) {
      return i[2] >= 2 && i[2] < 15 ? scalar_at(y, {i[0], i[1], 14 - i[2]}) : scalar_at(x, i);
    };
    append(
        table,
        std::vector<OpCase>{
            {"reshape", {x}, OP(b.reshape(in[0], {0, -1})), {x.reshaped({3, 34})}},
            {"squeeze", {x.reshaped({1, 6, 1, 17})}, OP(b.squeeze(in[0])), {x.reshaped({6, 17})}},
            {"transpose",
             {x},
             OP(b.transpose(in[0], {-1, 0, 1})),
             {moved(x, {17, 3, 2}, [](const Ints& i) { return Ints{i[1], i[2], i[0]}; })}},
            {"reverse",
             {x},
             OP(b.reverse(in[0], {0, -1})),
             {moved(x, x.shape(), [](const Ints& i) { return Ints{2 - i[0], i[1], 16 - i[2]}; })}},
            {"broadcast_to",
             {y},
             OP(b.broadcast_to(in[0], {3, 5, 13, 2}, {0, 3, 2})),
             {moved(y, {3, 5, 13, 2}, [](const Ints& i) { return Ints{i[0], i[3], i[2]}; })}},
            {"concat", {x, y}, OP(b.concat(in, -1)), {tabulate(t, {3, 2, 30}, joined)}},
            {"split", {tabulate(t, {3, 2, 30}, joined)}, OP(b.split(in[0], {-1, 13}, 2)), {x, y}},
            {"repeat",
             {y},
             OP(b.repeat(in[0], 3, -1)),
             {moved(y, {3, 2, 39}, [](const Ints& i) { return Ints{i[0], i[1], i[2] / 3}; })}},
            {"slice",
             {x},
             OP(b.slice(in[0], {2, 0}, {-1, 1}, {INT64_MIN, 99}, {-2, 1})),
             {moved(x, {2, 2, 9},
                    [](const Ints& i) { return Ints{i[0] + 1, i[1], 16 - 2 * i[2]}; })}},
            {"slice_assign",
             {x, y},
             OP(b.slice_assign(in[0], in[1], {2}, {14}, {1}, {-1})),
             {tabulate(t, x.shape(), assigned)}},
        });
  }
  const Tensor v = floats({3}, {1, 2, 3}), one = floats({}, {2});
  append(
      table,
      std::vector<OpCase>{
          {"last dims meet",
           {v},
           OP(b.broadcast_to(in[0], {3, 3})),
           {floats({3, 3}, {1, 2, 3, 1, 2, 3, 1, 2, 3})}},
          {"flip", {v}, OP(b.flip(in[0], {0})), {floats({3}, {3, 2, 1})}},
          {"expand_dims", {v}, OP(b.expand_dims(in[0], {0, -1})), {v.reshaped({1, 3, 1})}},
          {"equal parts",
           {v},
           OP(b.split(in[0], {3})),
           {floats({1}, {1}), floats({1}, {2}), floats({1}, {3})}},
          {"to 0-d",
           {v},
           OP(b.slice(in[0], {}, {1}, {2}, {}, {0}), b.squeeze(b.slice(in[0], {0}, {1}, {2}), {0})),
           {one, one}},
          {"from 0-d",
           {one},
           OP(b.broadcast_to(in[0], {2}), b.reshape(in[0], {-1}), b.transpose(in[0], {}),
              b.reduce_sum(in[0])),
           {floats({2}, {2, 2}), floats({1}, {2}), one, one}},
          {"empty slice", {v}, OP(b.slice(in[0], {0}, {2}, {1})), {Tensor(f32, {0})}},
      });
  check(table);
}

TEST(IndexingOpConformance, GathersAndScatters) {
  Random random;
  std::vector<OpCase> table;
  for (const DType t : {f16, f32, f64, i16, i32, i64}) {
    const DType index = size_of(t) == 8 ? i64 : i32;
    const Tensor x = random.integers({5, 17}, -99, 99, t),
                 updates = random.integers({5, 13}, -9, 9, t);
    const Tensor columns = random.integers({13}, 0, 16, index),
                 rows = random.integers({7, 1}, 0, 4, index);
    const Tensor pairs = random.integers({19, 2}, 0, 4, index);
    const auto id = [](const Tensor& ids, int64_t n) { return ids.at(n).integer(); };
    Tensor assigned = x.clone(), added = x.clone();
    for_each_position(updates.shape(), [&](const Ints& i) {
      const int64_t place = offset_in(x.shape(), {i[0], id(columns, i[1])});
      assigned.set(place, at(updates, i));
      added.set(place, added.at(place).real() + at(updates, i));
    });
    const Tensor picked =
        moved(x, {7, 17}, [&](const Ints& i) { return Ints{id(rows, i[0]), i[1]}; });
    const int64_t padding = id(rows, 0);
    append(
        table,
        std::vector<OpCase>{
            {"gather",
             {x, columns},
             OP(b.gather(in[0], in[1], 1)),
             {moved(x, {5, 13}, [&](const Ints& i) { return Ints{i[0], id(columns, i[1])}; })}},
            {"gather_nd",
             {x, rows, pairs},
             OP(b.gather_nd(in[0], in[1]), b.gather_nd(in[0], in[2])),
             {picked, moved(x, {19},
                            [&](const Ints& i) {
                              return Ints{id(pairs, 2 * i[0]), id(pairs, 2 * i[0] + 1)};
                            })}},
            {"scatter",
             {x, updates, columns},
             OP(b.scatter_assign(in[0], in[1], in[2], 1), b.scatter_add(in[0], in[1], in[2], -1)),
             {assigned, added}},
            {"lookup_table",
             {x, rows},
             OP(b.lookup_table(in[0], in[1], padding), b.lookup_table_v2(in[0], in[1])),
             {tabulate(
                  t, {7, 17},
                  [&](const Ints& i) { return id(rows, i[0]) == padding ? 0 : at(picked, i); }),
              picked.reshaped({7, 1, 17})}},
        });
  }
  check(table);
}

TEST(IndexingOp, AnIndexOutOfRangeFailsTheRun) {
  const std::vector<Build> builds = {OP(b.gather(in[0], in[1])),
                                     OP(b.scatter_add(in[0], b.slice(in[0], {0}, {0}, {1}), in[1])),
                                     OP(b.lookup_table_v2(in[0], in[1], 1))};
  for (const Build& build : builds) {
    NetBuilder b;
    const Model model = compile(b.build(
        {{"y", build(b, {b.constant(Tensor(f32, {3, 2})), b.create_input(i64, {1}, "i")})[0]}}));
    for (const int64_t bad : {int64_t{3}, int64_t{-4}, int64_t{1} << 32}) {
      const Tensors inputs = {{"i", Tensor::from({1}, Ints{bad})}};
      EXPECT_THAT([&] { model.run(inputs); },
                  throws<InputError>(std::to_string(bad) + " is outside"));
    }
  }
}

TEST(ShapeOp, MisuseIsAnError) {
  NetBuilder b;
  const Value x = b.create_input(f32, {2, 6}, "x");
  EXPECT_THAT([&] { b.split(x, {4}, 1); }, throws<ShapeError>("equal parts"));
  EXPECT_THAT([&] { b.split(x, {-1, -1}, 1); }, throws<ShapeError>("cannot split"));
  EXPECT_THAT([&] { b.split(x, {}, 1); }, throws<ShapeError>("cannot split"));
  EXPECT_THAT([&] { b.squeeze(x, {0}); }, throws<ShapeError>("cannot squeeze"));
  EXPECT_THAT([&] { b.slice(x, {0}, {0}, {1, 1}); }, throws<ShapeError>("2 ends"));
  EXPECT_THAT([&] { b.slice(x, {0}, {0}, {1}, {0}); }, throws<ShapeError>("must not be 0"));
  EXPECT_THAT([&] { b.broadcast_to(x, {2, 6}, {1, 0}); }, throws<ShapeError>("does not broadcast"));
  EXPECT_THAT([&] { b.broadcast_to(x, {2, 6}, {1}); }, throws<ShapeError>("each dim"));
  EXPECT_THAT([&] { b.reduce_sum(x, {2}); }, throws<ShapeError>("out of range"));
  EXPECT_THAT([&] { b.top_k(x, -1); }, throws<ShapeError>("top_k"));
}

/// Folds the axes that are 1 in `kept`.
Tensor folded(const Tensor& x, const Ints& kept, double start,
              const std::function<double(double, double)>& step) {
  Tensor result = tabulate(f64, kept, [&](const Ints&) { return start; });
  for_each_position(x.shape(), [&](const Ints& i) {
    Ints place = i;
    for (size_t d = 0; d < i.size(); ++d) place[d] %= kept[d];
    result.set(offset_in(kept, place), step(at(result, place), at(x, i)));
  });
  return result.cast(x.dtype());
}

TEST(ReductionOpConformance, OverEachAxisAndAll) {
  Random random;
  std::vector<OpCase> table;
  const auto add = [&](const std::string& name,
                       Value (NetBuilder::*op)(const Value&, const Ints&, bool), const Tensor& x,
                       double start, const std::function<double(double, double)>& step) {
    table.push_back(
        {name,
         {x},
         OP((b.*op)(in[0], {-1}, false), (b.*op)(in[0], {0, 1}, true), (b.*op)(in[0], {}, false)),
         {folded(x, {2, 3, 1}, start, step).reshaped({2, 3}), folded(x, {1, 1, 17}, start, step),
          folded(x, {1, 1, 1}, start, step).reshaped({})}});
  };
  const auto larger = [](double a, double x) { return std::max(a, x); };
  const auto smaller = [](double a, double x) { return std::min(a, x); };
  const Ints shape = {2, 3, 17};
  for (const DType t : {f32, f64, i32, i64}) {
    add("reduce_sum", &NetBuilder::reduce_sum, random.uniform(shape, -2, 3, t), 0, std::plus());
    add("reduce_prod", &NetBuilder::reduce_prod,
        is_float(t)
            ? random.uniform(shape, 0.7, 1.3, t)
            : tabulate(t, shape, [&](const Ints&) { return random.integer(0, 9) == 0 ? -2 : 1; }),
        1, std::multiplies());
    add("reduce_max", &NetBuilder::reduce_max, random.uniform(shape, -99, -5, t), -INFINITY,
        larger);
    add("reduce_min", &NetBuilder::reduce_min, random.uniform(shape, 5, 99, t), INFINITY, smaller);
  }
  add("reduce_all", &NetBuilder::reduce_all, random.integers(shape, 0, 19, boolean), 1, smaller);
  add("reduce_any", &NetBuilder::reduce_any,
      tabulate(boolean, shape, [&](const Ints&) { return random.integer(0, 19) == 0; }), 0, larger);
  table.push_back({"reduce_mean",
                   {floats({2, 2}, {1, 2, 4, 8})},
                   OP(b.reduce_mean(in[0], {0})),
                   {floats({2}, {2.5, 5})}});
  check(table);
}

TEST(OrderingOpConformance, IsStableInBothDirections) {
  Random random;
  std::vector<OpCase> table;
  for (const DType t : {f32, f64, i32, i64}) {
    for (const bool up : {true, false}) {
      const Tensor x = random.integers({17, 3}, -5, 5, t);
      Tensor order(i32, {17, 3}), ranks(i32, {17, 3});
      for (int64_t j = 0; j < 3; ++j) {
        Ints rows(17);
        std::iota(rows.begin(), rows.end(), 0);
        std::ranges::stable_sort(rows, {},
                                 [&](int64_t i) { return at(x, {i, j}) * (up ? 1 : -1); });
        for (int64_t i = 0; i < 17; ++i) {
          order.set(i * 3 + j, rows[i]);
          ranks.set(rows[i] * 3 + j, i);
        }
      }
      const Tensor sorted = moved(
          x, x.shape(), [&](const Ints& i) { return Ints{scalar_at(order, i).integer(), i[1]}; });
      const auto first = [](const Tensor& all, int64_t count) {
        return moved(all, {count, 3}, std::identity());
      };
      const int64_t k = up ? 5 : 99, kept = up ? 5 : 17;
      append(table, std::vector<OpCase>{
                        {"sort", {x}, OP(b.sort(in[0], 0, up)), {sorted}},
                        {"argsort", {x}, OP(b.argsort(in[0], -2, up)), {order, ranks}},
                        {"top_k",
                         {x},
                         OP(b.top_k(in[0], k, 0, !up)),
                         {first(sorted, kept), first(order, kept).cast(i64)}},
                        {"extreme",
                         {x},
                         OP(up ? b.argmin(in[0], 0, true) : b.argmax(in[0])),
                         {up ? first(order, 1) : first(order, 1).reshaped({3})}},
                    });
    }
  }
  check(table);
}

TEST(LinearOpConformance, Products) {
  Random random;
  std::vector<OpCase> table;
  const auto dot = [](int64_t count, const std::function<double(int64_t)>& term) {
    double sum = 0;
    for (int64_t k = 0; k < count; ++k) sum += term(k);
    return sum;
  };
  for (const DType t : {f16, f32, f64}) {
    const Tensor x = random.normal({2, 1, 15, 5}, 0.3, t), y = random.normal({3, 17, 15}, 0.3, t);
    table.push_back({"matmul",
                     {x, y},
                     OP(b.matmul(in[0], in[1], true, true, 0.5)),
                     {tabulate(t, {2, 3, 5, 17}, [&](const Ints& i) {
                       return dot(15, [&](int64_t k) {
                         return at(x, {i[0], 0, k, i[2]}) * at(y, {i[1], i[3], k}) / 2;
                       });
                     })}});
  }
  const Tensor x = random.normal({5, 3, 11}), w = random.normal({33, 17}, 0.1);
  const Tensor product = tabulate(f32, {5, 17}, [&](const Ints& i) {
    return dot(33, [&](int64_t k) { return x.at(i[0] * 33 + k).real() * at(w, {k, i[1]}); });
  });
  table.push_back({"mul", {x, w.reshaped({3, 11, 17})}, OP(b.mul(in[0], in[1], 1, 2)), {product}});
  table.push_back({"is_infer",
                   {x, moved(w, {17, 33}, [](const Ints& i) { return Ints{i[1], i[0]}; })},
                   OP(b.mul(in[0], in[1], 1, 1, true)),
                   {product}});
  check(table);
}

/// Well conditioned, with zeros above the diagonal.
Tensor lower_triangles(Random& random, int64_t count, int64_t n) {
  const Tensor noise = random.normal({count, n, n}, 0.15, f64);
  return tabulate(f64, noise.shape(), [&](const Ints& i) {
    return i[1] < i[2] ? 0 : at(noise, i) + (i[1] == i[2] ? 2 : 0);
  });
}

Tensor flipped(const Tensor& x, bool really = true) {
  return really ? moved(x, {x.shape()[0], x.shape()[2], x.shape()[1]},
                        [](const Ints& i) { return Ints{i[0], i[2], i[1]}; })
                : x;
}

/// Batched, where a batch of 1 stretches.
Tensor times(const Tensor& a, const Tensor& b) {
  return tabulate(
      f64, {std::max(a.shape()[0], b.shape()[0]), a.shape()[1], b.shape()[2]}, [&](const Ints& i) {
        double sum = 0;
        for (int64_t k = 0; k < a.shape()[2]; ++k)
          sum += at(a, {i[0] % a.shape()[0], i[1], k}) * at(b, {i[0] % b.shape()[0], k, i[2]});
        return sum;
      });
}

// The answers come first, and the problems are multiplied out from them.
TEST(LinearOpConformance, FactorsAndSolves) {
  Random random;
  std::vector<OpCase> table;
  for (const DType t : {f32, f64}) {
    const Tensor factor = lower_triangles(random, 2, 17);
    table.push_back({"cholesky",
                     {times(factor, flipped(factor)).cast(t)},
                     OP(b.cholesky(in[0]), b.cholesky(in[0], true)),
                     {factor.cast(t), flipped(factor).cast(t)}});
  }
  for (int flags = 0; flags < 16; ++flags) {
    const bool left = (flags & 1) != 0, upper = (flags & 2) != 0, transpose = (flags & 4) != 0,
               unit = (flags & 8) != 0;
    const DType t = flags % 3 == 0 ? f64 : f32;
    const Tensor lower = lower_triangles(random, 1, 7);
    const auto variant = [&](double diagonal, double unused) {
      return flipped(
          tabulate(f64, lower.shape(),
                   [&](const Ints& i) {
                     return i[1] < i[2] ? unused : unit && i[1] == i[2] ? diagonal : at(lower, i);
                   }),
          upper);
    };
    const Tensor a = flipped(variant(1, 0), transpose),
                 x = flipped(random.normal({2, 7, 17}, 1, f64), !left);
    table.push_back({"triangular_solve " + std::to_string(flags),
                     {variant(NAN, NAN).cast(t), (left ? times(a, x) : times(x, a)).cast(t)},
                     OP(b.triangular_solve(in[0], in[1], left, upper, transpose, unit)),
                     {x.cast(t)}});
  }
  check(table);
}

TEST(LinearOp, RefusesWhatHasNoFactor) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"batch", 2, 2}, "x"), wide = b.constant(Tensor(f32, {3, 2}));
  const Model model = compile(b.build({{"y", b.cholesky(x)}}));
  const Tensors inputs = {{"x", floats({2, 2, 2}, {1, 0, 0, 1, 1, 2, 2, 1})}};
  EXPECT_THAT([&] { model.run(inputs); },
              throws<InputError>("matrix 1 of the batch is not positive definite"));
  EXPECT_THAT([&] { b.cholesky(wide); }, throws<ShapeError>("square"));
  EXPECT_THAT([&] { b.triangular_solve(x, wide); }, throws<ShapeError>("cannot solve"));
}

}  // namespace
}  // namespace cinter::test
