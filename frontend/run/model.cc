#include "frontend/compile/compiler.h"
#include "runtime/threads/fork.h"

namespace cinter {

const std::vector<TensorInfo>& Program::inputs() const { return source_->inputs; }
const Tensors& Program::defaults() const { return source_->defaults; }
const std::vector<std::string>& Program::output_names() const { return source_->outputs; }

Model compile(const Program& program, const Options& options) {
  const runtime::ForkGuard guard;
  const frontend::Compiler compiler(program, options);
  frontend::Variants::Supplier supplier;
  if (program.source().adapts)
    supplier = std::bind_front(&frontend::Compiler::for_sample, compiler);
  const auto variants = std::make_shared<frontend::Variants>(
      program.inputs(), program.defaults(), program.output_names(), options, std::move(supplier));
  if (auto variant = compiler.for_declared_inputs()) variants->add(std::move(*variant));
  return Model(variants);
}

const std::vector<TensorInfo>& Model::inputs() const { return variants_->inputs(); }
const Tensors& Model::defaults() const { return variants_->defaults(); }
const std::vector<std::string>& Model::output_names() const { return variants_->outputs(); }
Tensors Model::run(const Tensors& inputs) const { return variants_->run(inputs); }
void Model::cancel() const { ++variants_->cancellations; }
int Model::compilations() const { return variants_->compilations(); }
int Model::cache_hits() const { return variants_->cache_hits(); }

std::vector<std::string> Model::ops() const {
  const auto all = variants_->all();
  return all.empty() ? std::vector<std::string>{} : all.front()->ops;
}

Context::Context(const Model& model)
    : runner_(std::make_unique<frontend::Runner>(*model.variants_, model.variants_)) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

void Context::run(const Tensors& inputs, Tensors& outputs) { runner_->run(inputs, outputs); }

void Context::cancel() { ++runner_->cancellations; }

int Context::threads() const { return runner_->threads; }

void Context::set_threads(int threads) {
  if (threads < 1) fail<InputError>("cannot run on {} threads", threads);
  runner_->threads = threads;
}

std::vector<StepTime> Context::profile() const {
  std::vector<StepTime> steps;
  if (const runtime::TensorCall* call = runner_->call()) {
    for (const std::string& kernel : call->executable().signature.steps) {
      steps.push_back({kernel, static_cast<double>(call->profile()[steps.size()]) * 1e-9});
    }
  }
  return steps;
}

int64_t Context::workspace_bytes() const {
  return runner_->call() != nullptr ? runner_->call()->workspace_bytes() : 0;
}

}  // namespace cinter
