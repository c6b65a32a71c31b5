#include "frontend/compile/compiler.h"

#include <malloc.h>

#include "frontend/cache/encoding.h"
#include "frontend/cache/key.h"
#include "frontend/compile/progress.h"

namespace cinter::frontend {
namespace {

Variant variant_of(const Artifact& artifact, const hlir::Premises& premises, bool is_cached) {
  return {link(artifact), premises, artifact.ops, is_cached};
}

/// What the names of the entries start with that were made for inputs of these very sizes.
std::string prefix_for(const std::string& key, const Tensors& sample) {
  cache::Encoder sizes;
  for (const auto& [name, tensor] : sample) sizes.add(name, tensor.shape());
  return fmt::format("{}-{:.16}-", key, sizes.digest());
}

}  // namespace

Compiler::Compiler(Program program, Options options)
    : program_(std::move(program)), options_(std::move(options)) {
  if (options_.cache) store_ = cache::Store::from_environment();
  if (store_) key_ = cache::key_of(program_.source(), options_).value_or("");
  if (key_.empty()) store_.reset();
}

template <class Step>
auto Compiler::compiling(Step step) const {
  const Progress progress(program_.source().name, options_.progress);
  try {
    return step();
  } catch (const hlir::NeedsSample&) {
    throw;
  } catch (const Error&) {
    rethrow_in(program_.source().name);
  }
}

Artifact Compiler::build(Traced traced) const {
  Lowered lowered = lower(program_.source(), options_, std::move(traced));
  // The C library would keep what is freed, and LLVM's threads could not use it.
  lowered.primitives = {};
  malloc_trim(0);
  Artifact artifact = generate(lowered, codegen_options(options_));
  lowered = {};
  malloc_trim(0);
  return artifact;
}

std::optional<Variant> Compiler::for_declared_inputs() const {
  // That there is no such variant is stored too, since finding it out takes a trace.
  std::optional<Artifact> artifact;
  if (const auto bytes = store_ ? store_->read(key_) : std::nullopt) {
    store_->mark_used(key_);
    artifact = cache::Decoder(*bytes).next<decltype(artifact)>();
    return artifact ? std::optional(variant_of(*artifact, {}, true)) : std::nullopt;
  }
  const bool adapts = program_.source().adapts;
  try {
    artifact = compiling([&] { return build(trace(program_.source(), {})); });
  } catch (const hlir::NeedsSample&) {
    if (!adapts) throw;
  } catch (const ShapeError&) {
    // A run may bring other sizes than the declared ones, or take another branch.
    if (!adapts || program_.inputs().empty()) throw;
  }
  if (store_) store_->write(key_, cache::Encoder().add(artifact).pieces());
  return artifact ? std::optional(variant_of(*artifact, {}, false)) : std::nullopt;
}

// Only a variant's own guards know what it serves, so the newest are tried in turn. The one that
// was made for these very sizes comes first, however old it is.
std::optional<Variant> Compiler::find(const std::string& key, const Tensors& sample,
                                      const hlir::Premises& premises,
                                      const Variants::Serves& serves) const {
  if (!store_) return std::nullopt;
  const std::string prefix = prefix_for(key, sample);
  std::vector<std::string> names = store_->list(key + "-");
  std::ranges::stable_partition(names, [&](const auto& name) { return name.starts_with(prefix); });
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMaxVariants))) {
    const auto bytes = store_->read(name);
    if (!bytes) continue;
    Variant variant = variant_of(cache::Decoder(*bytes).next<Artifact>(), premises, true);
    if (!serves(std::make_shared<Variant>(variant))) continue;
    store_->mark_used(name);
    return variant;
  }
  return std::nullopt;
}

Variant Compiler::for_sample(const Tensors& sample, const Variants::Serves& serves) const {
  if (auto found = find(key_, sample, {}, serves)) return std::move(*found);
  return compiling([&] {
    // Entries hold no premises. A trace finds them again, and their answers name the entry.
    Traced traced = trace(program_.source(), sample);
    const hlir::Premises premises(traced.trace, program_.source().stacking);
    const std::optional<std::string> key = cache::key_of(key_, traced.trace);
    if (key && key != key_) {
      if (auto found = find(*key, sample, premises, serves)) return std::move(*found);
    }
    const Artifact artifact = build(std::move(traced));
    if (store_ && key) {
      const std::string guards = cache::Encoder().add(artifact.signature.guards).digest();
      store_->write(fmt::format("{}{:.16}", prefix_for(*key, sample), guards),
                    cache::Encoder().add(artifact).pieces());
    }
    return variant_of(artifact, premises, false);
  });
}

}  // namespace cinter::frontend
