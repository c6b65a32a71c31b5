#include "frontend/run/variants.h"

#include "runtime/machine/features.h"
#include "runtime/machine/quota.h"
#include "runtime/threads/fork.h"

namespace cinter::frontend {

Variants::Variants(std::vector<TensorInfo> inputs, Tensors defaults,
                   std::vector<std::string> outputs, const Options& options, Supplier supplier,
                   Stacker stacker)
    : inputs_(std::move(inputs)),
      defaults_(std::move(defaults)),
      outputs_(std::move(outputs)),
      threads_(options.threads > 0 ? options.threads : runtime::available_cpus()),
      flushes_denormals_(options.flush_denormals),
      seed_(options.seed),
      supplier_(std::move(supplier)),
      stacker_(std::move(stacker)) {
  if (flushes_denormals_ && !runtime::kCanFlushDenormals)
    throw UnsupportedError("denormals can be flushed only on x86-64");
  if (options.threads < 0) fail<InputError>("cannot run on {} threads", options.threads);
  if (!runtime::host_supports(options.isa)) {
    fail<UnsupportedError>("this CPU lacks {}; the best that it has is {}",
                           runtime::named_set(options.isa).name,
                           runtime::named_set(Isa::native).name);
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
  int count = compilations_;
  for (const auto& [shared, other] : stacked_) count += other->compilations();
  return count;
}

int Variants::cache_hits() const {
  const runtime::Lock lock(mutex_);
  int count = cache_hits_;
  for (const auto& [shared, other] : stacked_) count += other->cache_hits();
  return count;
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

Variants& Variants::stacked(const Names& shared) {
  if (!stacker_) throw UnsupportedError("the model was compiled from a schedule");
  const runtime::Lock lock(mutex_);
  std::unique_ptr<Variants>& found = stacked_[shared];
  if (!found) {
    const Options options{.threads = threads_, .flush_denormals = flushes_denormals_};
    found = std::make_unique<Variants>(inputs_, defaults_, outputs_, options, stacker_(shared));
  }
  return *found;
}

void Variants::run(const Tensors& inputs, Tensors& outputs) {
  std::unique_ptr<Runner> runner;
  {
    const runtime::Lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<Runner>(*this));
    runner = std::move(idle_.back());
    idle_.pop_back();
  }
  runner->run(inputs, outputs);
  const runtime::Lock lock(mutex_);
  idle_.push_back(std::move(runner));
}

void Runner::run(const Tensors& inputs, Tensors& outputs) {
  const runtime::CancelScope scope(variants_.cancellations, cancellations);
  collect(inputs);
  std::string problem;
  if (!call_ || !binds(inputs, problem)) switch_variant(inputs, std::move(problem));
  outputs_.clear();
  for (const std::string& name : variants_.outputs()) outputs_.push_back(&outputs[name]);
  call_->run(outputs_, variant_->executable->signature.is_random ? variants_.next_seed() : 0);
}

std::vector<StepTime> Runner::profile() const {
  if (!call_) return {};
  std::vector<StepTime> steps;
  for (const std::string& kernel : call_->executable().signature.steps)
    steps.push_back({kernel, static_cast<double>(call_->profile()[steps.size()]) * 1e-9});
  return steps;
}

bool Runner::checks_data() const {
  const runtime::Signature& signature = variant_->executable->signature;
  return !signature.checks.empty() || signature.blocks > 0;
}

void Runner::collect(const Tensors& inputs) {
  const std::vector<TensorInfo>& declared = variants_.inputs();
  const auto refuse = [&](const std::string& problem) {
    const auto quoted = [](const TensorInfo& info) { return '"' + info.name + '"'; };
    fail<InputError>("{}; the model's inputs are {}", problem, join(transformed(declared, quoted)));
  };
  const auto take = [&](const Tensors::value_type& input, DType dtype) {
    if (input.second.dtype() != dtype)
      fail<InputError>("input \"{}\" is {}, but the model takes {}", input.first, input.second,
                       dtype);
    inputs_.push_back(&input.second);
  };
  inputs_.clear();
  const TensorInfo* missing = nullptr;
  for (const TensorInfo& info : declared) {
    if (const auto found = inputs.find(info.name); found != inputs.end()) {
      take(*found, info.dtype);
    } else if (missing == nullptr) {
      missing = &info;
    }
  }
  for (auto input = inputs.begin(); input != inputs.end() && inputs_.size() < inputs.size();
       ++input) {
    if (const auto own = variants_.defaults().find(input->first);
        own != variants_.defaults().end()) {
      take(*input, own->second.dtype());
    } else if (std::ranges::count(declared, input->first, &TensorInfo::name) == 0) {
      refuse(fmt::format("unknown input \"{}\"", input->first));
    }
  }
  if (missing != nullptr) refuse(fmt::format("input \"{}\" is missing", missing->name));
}

bool Runner::binds(const Tensors& inputs, std::string& problem) {
  // A default that the run does not replace is a constant of the variant.
  const std::span names(variant_->executable->signature.inputs);
  const auto is_given = [&](const std::string& name) { return inputs.contains(name); };
  if (names.size() != inputs.size() ||
      !std::ranges::all_of(names.subspan(variants_.inputs().size()), is_given)) {
    return false;
  }
  auto refusal = call_->bind(inputs_, threads);
  if (!refusal) return variant_->premises.hold_for(inputs);
  // With other data, the guards may be about sizes that this run does not have.
  if (variant_->premises.repeats_sample(inputs)) problem = std::move(*refusal);
  return false;
}

void Runner::switch_variant(const Tensors& inputs, std::string problem) {
  const auto serves = [&](const VariantPtr& candidate) {
    variant_ = candidate;
    call_ =
        std::make_unique<runtime::TensorCall>(candidate->executable, variants_.flushes_denormals());
    return binds(inputs, problem);
  };
  try {
    if (variants_.find(inputs, serves)) return;
  } catch (const ShapeError& error) {
    // The model was traced with these inputs, and a node refused them.
    fail<RefusedSizes>("{}{}{}", problem, problem.empty() ? "" : ": ", error.what());
  }
  throw RefusedSizes(problem);
}

}  // namespace cinter::frontend
