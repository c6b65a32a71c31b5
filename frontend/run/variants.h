// The compiled forms of one model, and finding the one that serves a run.
#pragma once

#include <mutex>

#include "cinter/model.h"
#include "hlir/tracing/premises.h"
#include "runtime/call/cancellation.h"
#include "runtime/call/executable.h"

namespace cinter::frontend {

/// No variant serves inputs of these sizes, whatever they hold.
class RefusedSizes : public InputError {
 public:
  using InputError::InputError;
};

struct Variant {
  std::shared_ptr<const runtime::Executable> executable;
  /// It serves only runs for which they hold.
  hlir::Premises premises;
  std::vector<std::string> ops;
  bool is_cached = false;
};
using VariantPtr = std::shared_ptr<const Variant>;

/// The oldest goes first. A context that is running it keeps it alive.
constexpr size_t kMaxVariants = 16;

inline int checked_threads(int threads) {
  if (threads < 1) fail<InputError>("cannot run on {} threads", threads);
  return threads;
}

class Variants {
 public:
  using Serves = std::function<bool(const VariantPtr&)>;
  /// Gives a variant for a sample of the inputs. Empty if there can be no other variant.
  using Supplier = std::function<Variant(const Tensors& sample, const Serves& serves)>;

  using Names = std::set<std::string>;
  /// Gives the supplier for stacked streams that share these inputs.
  using Stacker = std::function<Supplier(const Names& shared)>;

  Variants(std::vector<TensorInfo> inputs, Tensors defaults, std::vector<std::string> outputs,
           const Options& options, Supplier supplier, Stacker stacker = nullptr);
  ~Variants();

  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const Tensors& defaults() const { return defaults_; }
  const std::vector<std::string>& outputs() const { return outputs_; }
  int threads() const { return threads_; }
  bool flushes_denormals() const { return flushes_denormals_; }

  void add(Variant variant);
  /// The newest first.
  std::vector<VariantPtr> all() const;
  /// These count the variants for stacked streams too.
  int compilations() const;
  int cache_hits() const;

  /// Returns a variant that `serves` accepts, and compiles one if it can. Otherwise null.
  VariantPtr find(const Tensors& sample, const Serves& serves);

  /// The same model for many streams that share these inputs. It lives as long as this does.
  Variants& stacked(const Names& shared);

  /// Runs with a workspace that is kept for the next call.
  void run(const Tensors& inputs, Tensors& outputs);

  /// For the next run of a variant that draws random numbers.
  int64_t next_seed() { return runtime::seed_of_run(seed_, draws_++); }

  runtime::Cancellations cancellations = 0;

 private:
  std::vector<TensorInfo> inputs_;
  Tensors defaults_;
  std::vector<std::string> outputs_;
  int threads_;
  bool flushes_denormals_;
  std::optional<uint64_t> seed_;
  std::atomic<uint64_t> draws_ = 0;
  Supplier supplier_;
  Stacker stacker_;

  /// Held while compiling, so that two threads do not compile the same variant.
  std::mutex compiling_;
  mutable std::mutex mutex_;
  std::vector<VariantPtr> variants_;
  int compilations_ = 0;
  int cache_hits_ = 0;
  std::vector<std::unique_ptr<Runner>> idle_;
  std::map<Names, std::unique_ptr<Variants>> stacked_;
};

/// What stands behind a `Context`.
class Runner {
 public:
  /// `owner` keeps `variants` alive, unless they own this runner.
  explicit Runner(Variants& variants, std::shared_ptr<Variants> owner = nullptr)
      : threads(variants.threads()), variants_(variants), owner_(std::move(owner)) {}

  void run(const Tensors& inputs, Tensors& outputs);
  /// Of the variant that ran last.
  std::vector<StepTime> profile() const;
  /// Whether a run at the same sizes may fail or be cancelled, short of running out of memory.
  bool checks_data() const;
  int64_t planned_bytes() const { return call_->planned_bytes(); }
  int64_t workspace_bytes() const { return call_ ? call_->workspace_bytes() : 0; }

  int threads;
  runtime::Cancellations cancellations = 0;

 private:
  void collect(const Tensors& inputs);
  bool binds(const Tensors& inputs, std::string& problem);
  void switch_variant(const Tensors& inputs, std::string problem);

  Variants& variants_;
  std::shared_ptr<Variants> owner_;
  VariantPtr variant_;
  std::unique_ptr<runtime::TensorCall> call_;
  std::vector<const Tensor*> inputs_;
  std::vector<Tensor*> outputs_;
};

}  // namespace cinter::frontend
