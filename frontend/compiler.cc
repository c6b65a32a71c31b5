#include "frontend/compiler.h"

#include "backends/llvm/digest.h"
#include "frontend/cache/encoding.h"
#include "frontend/cache/key.h"
#include "frontend/progress.h"

namespace cinter::frontend {
namespace {

Variant variant_of(const Artifact& artifact, bool is_cached) {
  return {link(artifact), artifact.pinned, artifact.ops, is_cached};
}

}  // namespace

Compiler::Compiler(Program program, Options options)
    : program_(std::move(program)), options_(std::move(options)) {
  if (options_.cache) store_ = cache::Store::from_environment();
  if (store_) key_ = cache::key_of(program_.source(), options_).value_or("");
  if (key_.empty()) store_.reset();
}

Artifact Compiler::build(const Tensors& sample) const {
  const Progress progress(program_.source().name, options_.progress);
  try {
    return generate(lower(program_.source(), options_, sample), codegen_options(options_));
  } catch (const hlir::NeedsSample&) {
    throw;
  } catch (const Error&) {
    rethrow_in(program_.source().name);
  }
}

std::optional<Variant> Compiler::for_declared_inputs() const {
  // That there is no such variant is stored too, since finding it out takes a trace.
  std::optional<Artifact> artifact;
  if (const auto bytes = store_ ? store_->read(key_) : std::nullopt) {
    store_->mark_used(key_);
    artifact = cache::Decoder(*bytes).next<decltype(artifact)>();
    return artifact ? std::optional(variant_of(*artifact, true)) : std::nullopt;
  }
  const bool adapts = program_.source().adapts;
  try {
    artifact = build({});
  } catch (const hlir::NeedsSample&) {
    if (!adapts) throw;
  } catch (const ShapeError&) {
    // A run may bring other sizes than the declared ones, or take another branch.
    if (!adapts || program_.inputs().empty()) throw;
  }
  if (store_) store_->write(key_, cache::Encoder().add(artifact).take());
  return artifact ? std::optional(variant_of(*artifact, false)) : std::nullopt;
}

Variant Compiler::for_sample(const Tensors& sample, const Variants::Serves& serves) const {
  if (!store_) return variant_of(build(sample), false);

  // Only a variant's own guards know what it serves, so the newest are tried in turn. The one that
  // was made for these very shapes comes first, however old it is.
  cache::Encoder shapes;
  for (const auto& [name, tensor] : sample) shapes.add(tensor.shape(), tensor.offsets().size());
  const std::string prefix = fmt::format("{}-{:.16}-", key_, backends::digest(shapes.take()));
  std::vector<std::string> names = store_->list(key_ + "-");
  std::ranges::stable_partition(names, [&](const auto& name) { return name.starts_with(prefix); });
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMaxVariants))) {
    const auto bytes = store_->read(name);
    if (!bytes) continue;
    Variant variant = variant_of(cache::Decoder(*bytes).next<Artifact>(), true);
    if (!serves(std::make_shared<Variant>(variant))) continue;
    store_->mark_used(name);
    return variant;
  }

  const Artifact artifact = build(sample);
  const std::string conditions =
      cache::Encoder().add(artifact.pinned, artifact.signature.guards).take();
  store_->write(fmt::format("{}{:.16}", prefix, backends::digest(conditions)),
                cache::Encoder().add(artifact).take());
  return variant_of(artifact, false);
}

}  // namespace cinter::frontend
