#include "tests/support/op_table.h"

#include <cmath>

#include "runtime/support.h"

namespace cinter::test {
namespace {

std::string key(size_t row, const std::string& part, size_t number) {
  return fmt::format("{}.{}{}", row, part, number);
}

/// The rows of a table, side by side in one graph.
struct Bundle {
  NetBuilder builder;
  Tensors inputs;
  std::vector<std::pair<std::string, Value>> outputs;

  Values declare(size_t row, const std::vector<Tensor>& tensors) {
    Values values;
    for (const Tensor& tensor : tensors) {
      const std::string name = key(row, "in", values.size());
      values.push_back(input_like(builder, inputs[name] = tensor.clone(), name));
    }
    return values;
  }

  void fetch(size_t row, const std::string& part, const Values& values) {
    for (size_t n = 0; n < values.size(); ++n) outputs.emplace_back(key(row, part, n), values[n]);
  }

  Model compiled() const { return compile(builder.build(outputs), options()); }
};

double rounding_of(DType dtype) {
  return dtype == DType::bf16 ? 0x1p-7 : dtype == DType::f16 ? 0x1p-10 : 0;
}

double dot(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (int64_t n = 0; n < a.size(); ++n) sum += a.at(n).real() * b.at(n).real();
  return sum;
}

}  // namespace

void check(const std::vector<OpCase>& table) {
  Bundle bundle;
  for (size_t row = 0; row < table.size(); ++row) {
    Values results;
    ASSERT_NO_THROW(results =
                        table[row].build(bundle.builder, bundle.declare(row, table[row].inputs)))
        << table[row].name;
    ASSERT_EQ(results.size(), table[row].expected.size()) << table[row].name;
    bundle.fetch(row, "out", results);
  }
  const Tensors outputs = bundle.compiled().run(bundle.inputs);
  for (size_t row = 0; row < table.size(); ++row) {
    const auto& [name, inputs, build, expected, tolerance] = table[row];
    for (size_t n = 0; n < expected.size(); ++n) {
      const Tensor& got = outputs.at(key(row, "out", n));
      SCOPED_TRACE(fmt::format("result {} of {}({})", n, name, join(inputs)));
      EXPECT_EQ(got.str(), expected[n].str());
      EXPECT_TRUE(close(got, expected[n], tolerance.absolute,
                        tolerance.relative + rounding_of(got.dtype())));
    }
  }
}

void check_gradients(const std::vector<OpCase>& table) {
  Random random;
  Bundle bundle;
  std::vector<Tensor> seeds;
  for (size_t row = 0; row < table.size(); ++row) {
    Values in = bundle.declare(row, table[row].inputs);
    const Value y = table[row].build(bundle.builder, in).at(0);
    const Ints shape =
        transformed(y.shape(), [](const Dim& dim) { return dim.constant().value(); });
    seeds.push_back(random.normal(shape, 1, y.dtype()));
    std::erase_if(in, [](const Value& x) { return !is_float(x.dtype()); });
    bundle.fetch(row, "out", {y});
    bundle.fetch(row, "gradient",
                 bundle.builder.gradients({y}, in, {bundle.builder.constant(seeds[row])}));
  }
  const Model model = bundle.compiled();
  const Tensors analytic = model.run(bundle.inputs);
  Context context(model);
  Tensors outputs;
  for (size_t row = 0; row < table.size(); ++row) {
    size_t floats = 0;
    for (size_t n = 0; n < table[row].inputs.size(); ++n) {
      Tensor& x = bundle.inputs.at(key(row, "in", n));
      if (!is_float(x.dtype())) continue;
      const auto loss_at = [&](int64_t position, double value) {
        x.set(position, value);
        context.run(bundle.inputs, outputs);
        return dot(outputs.at(key(row, "out", 0)), seeds[row]);
      };
      constexpr double kStep = 1e-6;
      Reals slopes;
      for (int64_t i = 0; i < x.size(); ++i) {
        const double value = x.at(i).real();
        slopes.push_back((loss_at(i, value + kStep) - loss_at(i, value - kStep)) / (2 * kStep));
        x.set(i, value);
      }
      EXPECT_TRUE(close(analytic.at(key(row, "gradient", floats++)),
                        Tensor::from(x.shape(), slopes), 1e-6, 1e-6))
          << "input " << n << " of " << table[row].name;
    }
  }
}

Value input_like(NetBuilder& b, const Tensor& tensor, const std::string& name) {
  return b.create_input(tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}, name);
}

void for_each_position(const Ints& shape, const std::function<void(const Ints&)>& visit) {
  if (contains(shape, 0)) return;
  Ints position(shape.size());
  for (bool more = true; more;) {
    visit(position);
    more = false;
    for (size_t d = shape.size(); d-- > 0 && !more;) {
      more = ++position[d] < shape[d];
      if (!more) position[d] = 0;
    }
  }
}

Tensor tabulate(DType dtype, const Ints& shape, const std::function<Scalar(const Ints&)>& element) {
  Tensor result(dtype, shape);
  int64_t next = 0;
  for_each_position(shape, [&](const Ints& position) { result.set(next++, element(position)); });
  return result;
}

int64_t offset_in(const Ints& shape, const Ints& position) {
  CINTER_ASSERT(shape.size() == position.size());
  int64_t offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    CINTER_ASSERT(position[d] >= 0 && position[d] < shape[d]);
    offset = offset * shape[d] + position[d];
  }
  return offset;
}

Scalar scalar_at(const Tensor& tensor, const Ints& position) {
  return tensor.at(offset_in(tensor.shape(), position));
}

double at(const Tensor& tensor, const Ints& position) { return scalar_at(tensor, position).real(); }

Tensor tensor_of(DType dtype, const Ints& shape, const Reals& values) {
  return Tensor::from(shape, values).cast(dtype);
}

}  // namespace cinter::test
