#include "frontend/variants.h"

#include <cstring>

#include "runtime/cpu.h"
#include "runtime/fork.h"
#include "runtime/support.h"

namespace cinter::frontend {
namespace {

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

}  // namespace

Variants::Variants(std::vector<TensorInfo> inputs, std::vector<std::string> outputs,
                   const Options& options, Supplier supplier)
    : inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      threads_(options.threads > 0 ? options.threads : runtime::available_cpus()),
      supplier_(std::move(supplier)) {
  if (options.threads < 0) fail<InputError>("cannot run on {} threads", options.threads);
  if (!runtime::host_supports(options.isa)) {
    fail<UnsupportedError>("this CPU lacks {}; the best that it has is {}",
                           runtime::name_of(options.isa), runtime::name_of(runtime::host_isa()));
  }
}

Variants::~Variants() = default;

void Variants::add(Variant variant) {
  const runtime::Lock lock(mutex_);
  ++(variant.is_cached ? cache_hits_ : compilations_);
  variants_.insert(variants_.begin(), std::make_shared<Variant>(std::move(variant)));
  if (variants_.size() > kMaxVariants) variants_.pop_back();
}

std::vector<VariantPtr> Variants::all() const {
  const runtime::Lock lock(mutex_);
  return variants_;
}

int Variants::compilations() const {
  const runtime::Lock lock(mutex_);
  return compilations_;
}

int Variants::cache_hits() const {
  const runtime::Lock lock(mutex_);
  return cache_hits_;
}

VariantPtr Variants::find(const Tensors& sample, const Serves& serves) {
  const auto search = [&]() -> VariantPtr {
    const std::vector<VariantPtr> known = all();
    const auto found = std::ranges::find_if(known, serves);
    return found != known.end() ? *found : nullptr;
  };
  if (VariantPtr found = search(); found || !supplier_) return found;
  const runtime::Lock lock(compiling_);
  if (VariantPtr found = search()) return found;
  add(supplier_(sample, serves));
  return search();
}

Tensors Variants::run(const Tensors& inputs) {
  std::unique_ptr<Runner> runner;
  {
    const runtime::Lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<Runner>(*this));
    runner = std::move(idle_.back());
    idle_.pop_back();
  }
  Tensors outputs;
  runner->run(inputs, outputs);
  const runtime::Lock lock(mutex_);
  idle_.push_back(std::move(runner));
  return outputs;
}

void Runner::run(const Tensors& inputs, Tensors& outputs) {
  collect(inputs);
  std::string problem;
  if (!invocation_ || !binds(inputs, problem)) switch_variant(inputs, std::move(problem));
  outputs_.clear();
  for (const std::string& name : variants_.outputs()) outputs_.push_back(&outputs[name]);
  invocation_->run(outputs_);
}

void Runner::collect(const Tensors& inputs) {
  const std::vector<TensorInfo>& declared = variants_.inputs();
  const auto names = [&] {
    return join(
        transformed(declared, [](const TensorInfo& info) { return '"' + info.name + '"'; }));
  };
  inputs_.clear();
  for (const TensorInfo& info : declared) {
    if (const auto found = inputs.find(info.name); found != inputs.end())
      inputs_.push_back(&found->second);
  }
  if (inputs_.size() != declared.size() || inputs.size() != declared.size()) {
    for (const auto& [name, tensor] : inputs) {
      if (std::ranges::count(declared, name, &TensorInfo::name) == 0) {
        fail<InputError>("unknown input \"{}\"; the model's inputs are {}", name, names());
      }
    }
  }
  for (size_t n = 0; n < declared.size(); ++n) {
    const TensorInfo& info = declared[n];
    if (inputs_.size() != declared.size()) {
      if (inputs.contains(info.name)) continue;
      fail<InputError>("input \"{}\" is missing; the model's inputs are {}", info.name, names());
    }
    if (inputs_[n]->dtype() != info.dtype) {
      fail<InputError>("input \"{}\" is {}, but the model takes {}", info.name, *inputs_[n],
                       info.dtype);
    }
  }
}

bool Runner::binds(const Tensors& inputs, std::string& problem) {
  for (const auto& [name, value] : variant_->pinned) {
    if (!same_bits(inputs.at(name), value)) return false;
  }
  auto refusal = invocation_->bind(inputs_, threads);
  if (refusal) problem = std::move(*refusal);
  return !refusal;
}

void Runner::switch_variant(const Tensors& inputs, std::string problem) {
  const auto serves = [&](const VariantPtr& candidate) {
    variant_ = candidate;
    invocation_ = std::make_unique<runtime::Invocation>(candidate->executable);
    return binds(inputs, problem);
  };
  try {
    if (variants_.find(inputs, serves)) return;
  } catch (const ShapeError& error) {
    // The model was traced with these inputs, and a node refused them.
    fail<InputError>("{}{}{}", problem, problem.empty() ? "" : ": ", error.what());
  }
  throw InputError(problem);
}

}  // namespace cinter::frontend
