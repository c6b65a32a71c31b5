#include "hlir/lowering/module_builder.h"

#include <cctype>
#include <cmath>

#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {
namespace {

/// A number of more digits than anyone writes down has been trained.
bool is_trained(const Expr& expr) {
  const auto* number = lang::as<Scalar>(expr);
  if (number == nullptr || expr.dtype() != DType::f32 || !std::isnormal(number->real()))
    return false;
  return std::strtof(fmt::format("{:.5g}", number->real()).c_str(), nullptr) !=
         static_cast<float>(number->real());
}

/// Layers that differ only in such factors and offsets can share a kernel, if it reads them.
void read_trained_numbers(std::vector<Stage>& stages, Places& places) {
  constexpr size_t kFewest = 3;
  const auto is_affine = [](const Expr& x) {
    return is_op(x, ScalarOp::mul) || is_op(x, ScalarOp::add);
  };
  std::vector<float> numbers;
  for (const Stage& stage : stages) {
    for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
      for (const Expr& each : operands_of(expr)) {
        if (around.empty() && is_affine(expr) && is_trained(each))
          numbers.push_back(static_cast<float>(lang::as<Scalar>(each)->real()));
      }
    });
  }
  if (numbers.size() < kFewest) return;
  const Buffer buffer = lang::make_buffer("numbers", DType::f32, {std::ssize(numbers)});
  places.place(buffer, Tensor::from({std::ssize(numbers)}, numbers));
  const auto read = [&](const Expr& x) {
    const auto* number = lang::as<Scalar>(x);
    const auto found = number != nullptr && x.dtype() == DType::f32
                           ? std::ranges::find(numbers, static_cast<float>(number->real()))
                           : numbers.end();
    return found == numbers.end() ? x : buffer.at({found - numbers.begin()});
  };
  for (Stage& stage : stages) {
    rebuild_values(stage, [&](const Expr& expr, std::span<const Expr> operands) {
      return is_affine(expr)
                 ? std::optional(apply(*lang::as<ScalarOp>(expr), transformed(operands, read)))
                 : std::nullopt;
    });
  }
}

}  // namespace

lang::Call& ModuleBuilder::add_kernel(std::string label, Work work,
                                      const std::optional<Index>& threads) {
  std::vector<lang::LoopKernel>& kernels = result_.module.kernels;
  read_trained_numbers(work.nest.stages, places);
  const lang::PreparedNest nest(std::move(work.nest));
  const auto [entry, is_new] = kernel_numbers_.emplace(structures_.number(nest), kernels.size());
  if (is_new) {
    const auto word_end = std::ranges::find_if_not(
        label, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    const auto name = fmt::format("k{}_{}", kernels.size(), std::string(label.begin(), word_end));
    kernels.push_back(generate_loops(name, nest, vector_bytes_));
  }
  lang::CallKernel what{entry->second, threads ? *threads : threads_for(work.cycles)};
  for (const Buffer& buffer : nest.parameters.buffers)
    what.offsets.push_back(nest.parameters.origins[what.offsets.size()] * size_of(buffer.dtype()));
  return add_call({what, {}, nest.parameters.sizes, 0, std::move(label)}, nest.parameters.buffers,
                  std::move(work.decisions));
}

lang::Call& ModuleBuilder::add_call(lang::Call call, std::vector<Buffer> buffers,
                                    std::vector<Decision> decisions) {
  arguments_.push_back(std::move(buffers));
  result_.decisions.push_back(std::move(decisions));
  return result_.module.calls.emplace_back(std::move(call));
}

PlannedModule ModuleBuilder::finish(std::vector<Shape> output_shapes) && {
  result_.module.output_shapes = std::move(output_shapes);
  places.assign(arguments_, result_.module);
  return std::move(result_);
}

}  // namespace cinter::hlir
