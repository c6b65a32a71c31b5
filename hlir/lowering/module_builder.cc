#include "hlir/lowering/module_builder.h"

#include <cctype>

namespace cinter::hlir {

lang::Call& ModuleBuilder::add_kernel(std::string label, Work work,
                                      const std::optional<Index>& threads) {
  std::vector<lang::LoopKernel>& kernels = result_.module.kernels;
  const lang::PreparedNest nest(std::move(work.nest));
  const auto [entry, is_new] = kernel_numbers_.emplace(structures_.number(nest), kernels.size());
  if (is_new) {
    const auto word_end = std::ranges::find_if_not(
        label, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    const auto name = fmt::format("k{}_{}", kernels.size(), std::string(label.begin(), word_end));
    kernels.push_back(generate_loops(name, nest, vector_bytes_));
  }
  const lang::CallKernel what{entry->second, threads ? *threads : threads_for(work.cycles)};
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
