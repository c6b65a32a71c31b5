// The search for each stage's plan. In a round, every kernel tries another plan for one of its
// stages, all in one compile, and a profile says which of them won. So kernels are timed where they
// run, with the caches that their neighbours leave.
#include <cmath>
#include <numeric>
#include <set>

#include "cinter/tune.h"
#include "frontend/compile/pipeline.h"
#include "frontend/compile/progress.h"
#include "frontend/run/variants.h"
#include "frontend/tune/identity.h"
#include "hlir/scheduling/candidates.h"
#include "runtime/threads/fork.h"

namespace cinter {
namespace {

using frontend::Progress;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// A smaller gain in a kernel's time may be noise.
constexpr double kLeastGain = 0.03;
/// Of the model's time. Nothing could be gained from a kernel that takes less.
constexpr double kLeastShare = 0.002;
constexpr size_t kTimedSamples = 4;
constexpr int kTurns = 5;
constexpr Seconds kTurn(0.03);

/// Stages that planning cannot tell apart, and so get the same plan.
struct Subject {
  std::set<size_t> calls;
  /// The next last.
  std::vector<std::string> untried;

  double seconds_in(const std::vector<double>& times) const {
    return std::accumulate(calls.begin(), calls.end(), 0.0,
                           [&](double sum, size_t call) { return sum + times[call]; });
  }
};

/// The quickest time of each call, and of a whole round of the samples.
struct Times {
  std::vector<double> calls;
  double whole = INFINITY;
};

class Search {
 public:
  Search(const Program& program, std::span<const Tensors> samples, Options options)
      : program_(program), options_(std::move(options)) {
    options_.tuning->machine = frontend::machine_of(options_);
    try {
      take_samples(samples.first(std::min(samples.size(), kTimedSamples)));
    } catch (const Error&) {
      // As a run would, it falls back on a variant for just such inputs.
      if (!program.source().adapts) throw;
      traced_ = samples[0];
      take_samples(samples.first(1));
    }
  }

  TuneResult run(Clock::time_point start, Seconds budget) && {
    Seconds longest_round = Clock::now() - start;
    // The last compile and its timing take two rounds.
    for (auto now = Clock::now(); now - start + 3 * longest_round < budget; now = Clock::now()) {
      Progress::count(static_cast<size_t>(Seconds(now - start).count()),
                      static_cast<size_t>(std::ceil(budget.count())));
      if (!play_round()) break;
      longest_round = std::max<Seconds>(longest_round, Clock::now() - now);
    }
    TuneResult result{options_.tuning.value()};
    if (winners_.empty()) return result;
    const auto [before, after] = race(build({}, false), build(winners_, false));
    if (after.whole < before.whole) {
      result.tuning.plans = winners_;
      result.speed_up = before.whole / after.whole;
    }
    return result;
  }

 private:
  frontend::Lowered lower(const hlir::TunedPlans& plans) const {
    Options options = options_;
    options.tuning.value().plans = plans;
    return frontend::lower(program_.source(), options, traced_);
  }

  Model link(const frontend::Lowered& lowered, bool profile) const {
    backends::CodegenOptions codegen = frontend::codegen_options(options_);
    codegen.profile = profile;
    const auto variants = std::make_shared<frontend::Variants>(
        program_.inputs(), program_.defaults(), program_.output_names(), options_, nullptr);
    variants->add({frontend::link(generate(lowered, codegen))});
    return Model(variants);
  }

  Model build(const hlir::TunedPlans& plans, bool profile) const {
    const runtime::ForkGuard guard;
    const Progress silent("", false);
    return link(lower(plans), profile);
  }

  void take_samples(std::span<const Tensors> samples) {
    const runtime::ForkGuard guard;
    const Progress silent("", false);
    const frontend::Lowered lowered = lower({});
    samples_ = samples;
    standard_ = link(lowered, true);
    Context context(*standard_);
    time(context, standard_times_ = {});
    subjects_.clear();
    for (size_t call = 0; call < lowered.decisions.size(); ++call) {
      for (const hlir::Decision& decision : lowered.decisions[call])
        add_subject(call, decision, context.threads());
    }
  }

  void add_subject(size_t call, const hlir::Decision& decision, int threads) {
    const auto [entry, is_new] = subjects_.try_emplace(subject_of(decision.site));
    entry->second.calls.insert(call);
    if (!is_new) return;
    std::vector<std::string>& untried = entry->second.untried;
    for (const hlir::Plan& plan : alternatives(decision.site, runtime::Target::of(options_))) {
      const std::string name = describe(plan, decision.site);
      const bool can_tell = threads > 1 || plan.parallel || !decision.plan.parallel;
      if (can_tell && name != describe(decision.plan, decision.site) && !contains(untried, name))
        untried.insert(untried.begin(), name);
    }
  }

  /// Lowers `best` by a short turn of runs.
  void time(Context& context, Times& best) const {
    Tensors outputs;
    std::vector<StepTime> before = context.profile();
    const auto end = Clock::now() + kTurn;
    for (int round = 0; round < 2 || Clock::now() < end; ++round) {
      const auto start = Clock::now();
      for (const Tensors& sample : samples_) context.run(sample, outputs);
      best.whole = std::min(best.whole, Seconds(Clock::now() - start).count());
      std::vector<StepTime> after = context.profile();
      before.resize(after.size());
      best.calls.resize(after.size(), INFINITY);
      for (size_t n = 0; n < after.size(); ++n)
        best.calls[n] = std::min(best.calls[n], after[n].seconds - before[n].seconds);
      before = std::move(after);
    }
  }

  /// They take turns, so a busy moment favours neither.
  std::array<Times, 2> race(const Model& first, const Model& second) const {
    std::array contexts = {Context(first), Context(second)};
    std::array<Times, 2> times;
    for (int turn = 0; turn < 2 * kTurns; ++turn) time(contexts[turn % 2], times[turn % 2]);
    return times;
  }

  /// The hottest subjects that have a plan left, of which no two are in one call.
  hlir::TunedPlans next_trials() {
    std::multimap<double, std::string, std::greater<>> by_time;
    for (const auto& [name, subject] : subjects_)
      by_time.emplace(subject.seconds_in(standard_times_.calls), name);
    hlir::TunedPlans trials;
    std::set<size_t> taken;
    for (const auto& [seconds, name] : by_time) {
      Subject& subject = subjects_.at(name);
      if (seconds < kLeastShare * standard_times_.whole || subject.untried.empty() ||
          std::ranges::any_of(subject.calls, [&](size_t call) { return taken.contains(call); })) {
        continue;
      }
      taken.insert(subject.calls.begin(), subject.calls.end());
      trials[name] = subject.untried.back();
      subject.untried.pop_back();
    }
    return trials;
  }

  /// False if nothing is left to try.
  bool play_round() {
    const hlir::TunedPlans trials = next_trials();
    if (trials.empty()) return false;
    hlir::TunedPlans plans = trials;
    plans.insert(winners_.begin(), winners_.end());
    const auto [standard, tried] = race(standard_.value(), build(plans, true));
    shares_.resize(standard.calls.size(), 1);
    for (const auto& [name, plan] : trials) {
      const Subject& subject = subjects_.at(name);
      double so_far = 0;
      for (const size_t call : subject.calls) so_far += shares_[call] * standard.calls[call];
      if (subject.seconds_in(tried.calls) >= (1 - kLeastGain) * so_far) continue;
      winners_[name] = plan;
      for (const size_t call : subject.calls)
        shares_[call] = standard.calls[call] > 0 ? tried.calls[call] / standard.calls[call] : 1;
    }
    return true;
  }

  const Program& program_;
  Options options_;
  /// Empty if the declared inputs serve.
  Tensors traced_;
  std::span<const Tensors> samples_;
  /// With the default plans.
  std::optional<Model> standard_;
  Times standard_times_;
  std::map<std::string, Subject> subjects_;
  hlir::TunedPlans winners_;
  /// For each call, its time with the winners over that with the default.
  std::vector<double> shares_;
};

}  // namespace

TuneResult tune_plans(const Program& program, std::span<const Tensors> samples, double seconds,
                      const Options& options) {
  const auto start = Clock::now();
  if (!std::isfinite(seconds) || seconds < 0)
    fail<InputError>("the time to tune must be a finite number of at least 0, not {}", seconds);
  frontend::require_own_tuning(program.source(), options);
  Options trials = options;
  if (!trials.tuning) trials.tuning = Tuning{frontend::identity_of(program.source())};
  trials.tuning->plans.clear();
  if (seconds == 0) return {*trials.tuning};
  if (samples.empty()) throw InputError("timing plans needs at least one sample of the inputs");
  const Progress progress(program.source().name, options.progress, "tuning");
  Progress::enter("timing plans");
  trials.seed = 0;  // A draw may decide a size.
  try {
    return Search(program, samples, trials).run(start, Seconds(seconds));
  } catch (const Error&) {
    rethrow_in(program.source().name);
  }
}

}  // namespace cinter
