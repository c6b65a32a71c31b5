#include "frontend/compile/compiler.h"
#include "runtime/threads/fork.h"

namespace cinter {
namespace {

/// Frames seldom change their sizes, so the first few variants are made for exactly theirs. A state
/// that goes on growing then gets one that leaves them open.
frontend::Variants::Supplier supplier_for_streams(const Program& program, const Options& options,
                                                  const frontend::Variants::Names& shared) {
  constexpr int kFixedVariants = 3;
  return
      [=, supplied = 0](const Tensors& sample, const frontend::Variants::Serves& serves) mutable {
        const frontend::Compiler compiler(
            frontend::stacked(program, {shared, supplied < kFixedVariants}), options);
        frontend::Variant variant = compiler.for_sample(sample, serves);
        ++supplied;
        return variant;
      };
}

}  // namespace

const std::vector<TensorInfo>& Program::inputs() const { return source_->inputs; }
const Tensors& Program::defaults() const { return source_->defaults; }
const std::vector<std::string>& Program::output_names() const { return source_->outputs; }
const Metadata& Program::metadata() const { return source_->metadata; }

std::optional<std::vector<TensorInfo>> Program::infer_outputs() const {
  const runtime::ForkGuard guard;
  try {
    return transformed(frontend::trace(*source_, {}).graph.outputs, [](const hlir::Output& output) {
      return TensorInfo{output.name, output.value.dtype(), output.value.shape()};
    });
  } catch (const hlir::NeedsSample&) {
    return std::nullopt;
  } catch (const ShapeError&) {
    return std::nullopt;  // A run may bring other sizes than the declared ones.
  }
}

Model compile(const Program& program, const Options& options) {
  const runtime::ForkGuard guard;
  const frontend::Compiler compiler(program, options);
  frontend::Variants::Supplier supplier;
  if (program.source().adapts)
    supplier = std::bind_front(&frontend::Compiler::for_sample, compiler);
  const auto variants = std::make_shared<frontend::Variants>(
      program.inputs(), program.defaults(), program.output_names(), options, std::move(supplier),
      std::bind_front(supplier_for_streams, program, options));
  if (auto variant = compiler.for_declared_inputs()) variants->add(std::move(*variant));
  return Model(variants);
}

const std::vector<TensorInfo>& Model::inputs() const { return variants_->inputs(); }
const Tensors& Model::defaults() const { return variants_->defaults(); }
const std::vector<std::string>& Model::output_names() const { return variants_->outputs(); }
void Model::run(const Tensors& inputs, Tensors& outputs) const { variants_->run(inputs, outputs); }
void Model::cancel() const { ++variants_->cancellations; }
int Model::compilations() const { return variants_->compilations(); }
int Model::cache_hits() const { return variants_->cache_hits(); }

Tensors Model::run(const Tensors& inputs) const {
  Tensors outputs;
  run(inputs, outputs);
  return outputs;
}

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

void Context::set_threads(int threads) { runner_->threads = frontend::checked_threads(threads); }
std::vector<StepTime> Context::profile() const { return runner_->profile(); }
int64_t Context::workspace_bytes() const { return runner_->workspace_bytes(); }

}  // namespace cinter
