#include "cinter/lang.h"
#include "frontend/compile/pipeline.h"
#include "frontend/run/variants.h"
#include "hlir/lowering/module_builder.h"
#include "lang/commands/definitions.h"
#include "runtime/threads/fork.h"

namespace cinter {

frontend::Lowered frontend::lower(const lang::Schedule& schedule, const Options& options) {
  using namespace lang;
  const Definitions& definitions = schedule.definitions();
  const std::vector<Buffer>& inputs = definitions.inputs;
  const std::vector<Buffer>& outputs = definitions.outputs;
  hlir::ModuleBuilder builder(runtime::Target::of(options));
  for (size_t n = 0; n < inputs.size(); ++n)
    builder.places.place(inputs[n], Place{Place::Kind::input, n});
  for (size_t n = 0; n < outputs.size(); ++n)
    builder.places.place(outputs[n], Place{Place::Kind::output, n});
  builder.add_kernel(definitions.name, {definitions.nest}, thread_limit());
  Module module =
      std::move(builder).finish(transformed(outputs, std::mem_fn(&Buffer::shape))).module;

  runtime::Signature signature;
  for (const Buffer& input : inputs) {
    declare_parameter({signature.inputs.size(), runtime::Parameter::Part::values, input.dtype()},
                      input.shape(), module, signature);
    signature.inputs.push_back(input.name());
  }
  for (const Buffer& output : outputs)
    signature.results.push_back({output.name(), output.dtype(), output.shape().size()});
  for (const Stage& stage : definitions.nest.stages) {
    for (const Dim& dim : stage.stores[0].buffer.shape()) {
      if (provably_nonnegative(dim)) continue;
      module.guards.push_back({dim, Guard::Test::nonnegative,
                               fmt::format("{} has the negative size {}", stage.name(), dim)});
    }
  }
  append(module.guards, definitions.guards);
  return {.module = std::move(module), .signature = std::move(signature)};
}

Model lang::compile(const Schedule& schedule, const Options& options) {
  const runtime::ForkGuard guard;
  const Definitions& definitions = schedule.definitions();
  const auto inputs = transformed(definitions.inputs, [](const Buffer& buffer) {
    return TensorInfo{buffer.name(), buffer.dtype(), buffer.shape()};
  });
  const auto outputs =
      transformed(definitions.outputs, [](const Buffer& buffer) { return buffer.name(); });
  const auto variants =
      std::make_shared<frontend::Variants>(inputs, Tensors{}, outputs, options, nullptr);
  variants->add({frontend::link(
      generate(frontend::lower(schedule, options), frontend::codegen_options(options)))});
  return Model(variants);
}

}  // namespace cinter
