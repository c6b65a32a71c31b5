// The search for each layer's precision. A profile in each precision says what is faster, and then
// layers are lowered in groups, the most rewarding first, which are halved when the error grows too
// large.
#include "cinter/tune.h"

#include <cmath>

#include "frontend/compile/pipeline.h"
#include "frontend/compile/progress.h"
#include "frontend/tune/identity.h"
#include "frontend/tune/samples.h"

namespace cinter {
namespace {

using frontend::Progress;

/// The share of the error that the samples may use up. The rest is for inputs that were not seen.
constexpr double kUsableError = 0.8;
/// A smaller gain in a layer's time may be noise.
constexpr double kLeastGain = 0.05;
constexpr int kTurns = 9;

/// Those that cost least error for what they save are first in the budget.
constexpr std::array kLadder = {std::pair(Precision::f16, "trying f16"),
                                std::pair(Precision::bf16, "trying bf16"),
                                std::pair(Precision::int8, "trying int8")};

struct Move {
  std::string layer;
  Precision to;
  double seconds_saved;
};

/// Of the kernels whose labels name it.
double seconds_in(const hlir::Layer& layer, const std::vector<StepTime>& steps) {
  const std::string mention =
      layer.origin.name.empty() ? layer.origin.op : '"' + layer.origin.name + '"';
  double seconds = 0;
  for (const StepTime& step : steps)
    seconds += step.kernel.find(mention) != std::string::npos ? step.seconds : 0;
  return seconds;
}

class Search {
 public:
  Search(const Program& program, std::span<const Tensors> samples, double limit,
         const Options& options, Tuning start)
      : program_(program),
        options_(options),
        limit_(limit),
        best_{std::move(start)},
        exact_(compile_with(best_.tuning)),
        samples_(samples, exact_, program.source()) {
    layers_ = frontend::layers_of(program.source(), options, samples[0]);
    for (const hlir::Layer& layer : layers_) best_.tuning.precisions[layer.name] = Precision::f32;
  }

  TuneResult run() && {
    const TuneResult unchanged = best_;
    Progress::enter("timing the layers");
    time_layers();
    std::vector<Move> fastest;
    Tuning imagined = best_.tuning;
    for (const auto& [precision, stage] : kLadder) {
      append(fastest, moves(imagined, precision));
      for (const Move& move : fastest) imagined.precisions[move.layer] = move.to;
    }
    if (!fastest.empty() && !attempt(fastest)) {
      for (const auto& [precision, stage] : kLadder) {
        Progress::enter(stage);
        const std::vector<Move> gains = moves(best_.tuning, precision);
        lower_what_fits(gains, 0, gains.size());
      }
    }
    if (best_.tuning.precisions == unchanged.tuning.precisions) return unchanged;
    Progress::enter("timing the result");
    best_.speed_up = speed_up_of(compile_with(best_.tuning));
    return best_.speed_up > 1 ? best_ : unchanged;
  }

 private:
  Model compile_with(const Tuning& tuning, bool profile = false) const {
    Options options = options_;
    options.tuning = tuning;
    options.profile = profile;
    return compile(program_, options);
  }

  /// Each model has all layers in one precision. They take turns, so a busy moment favours none.
  void time_layers() {
    std::map<Precision, Model> models;
    for (const Precision precision :
         {Precision::f32, Precision::f16, Precision::bf16, Precision::int8}) {
      Progress::count(models.size(), kLadder.size() + 1);
      Tuning uniform = best_.tuning;
      for (auto& entry : uniform.precisions) entry.second = precision;
      models.emplace(precision, compile_with(uniform, true));
      times_[precision].assign(layers_.size(), INFINITY);
    }
    for (int turn = 0; turn < kTurns; ++turn) {
      for (const auto& [precision, model] : models) {
        Context context(model);
        int64_t rounds = 0;
        samples_.time(context, rounds);
        const std::vector<StepTime> steps = context.profile();
        for (size_t n = 0; n < layers_.size(); ++n) {
          double& best = times_[precision][n];
          best = std::min(best, seconds_in(layers_[n], steps) / static_cast<double>(rounds));
        }
      }
    }
  }

  /// The layers that gain, those that gain most first.
  std::vector<Move> moves(const Tuning& from, Precision to) const {
    std::vector<Move> found;
    for (size_t n = 0; n < layers_.size(); ++n) {
      const double before = times_.at(from.precisions.at(layers_[n].name))[n],
                   after = times_.at(to)[n];
      if (after < (1 - kLeastGain) * before) found.push_back({layers_[n].name, to, before - after});
    }
    std::ranges::stable_sort(found, std::greater(), &Move::seconds_saved);
    return found;
  }

  /// Keeps the moves if the error stays within the limit.
  bool attempt(std::span<const Move> moves) {
    Tuning tuning = best_.tuning;
    for (const Move& move : moves) tuning.precisions[move.layer] = move.to;
    const double error = samples_.error_of(compile_with(tuning), limit_);
    if (error <= limit_) best_ = {std::move(tuning), error};
    return error <= limit_;
  }

  void lower_what_fits(std::span<const Move> moves, size_t first, size_t count) {
    Progress::count(first, moves.size());
    if (count == 0 || attempt(moves.subspan(first, count)) || count == 1) return;
    lower_what_fits(moves, first, count / 2);
    lower_what_fits(moves, first + count / 2, count - count / 2);
  }

  double speed_up_of(const Model& model) const {
    Context exact(exact_), tuned(model);
    double before = INFINITY, after = INFINITY;
    int64_t rounds = 0;
    for (int turn = 0; turn < kTurns; ++turn) {
      before = std::min(before, samples_.time(exact, rounds));
      after = std::min(after, samples_.time(tuned, rounds));
    }
    return before / after;
  }

  const Program& program_;
  Options options_;
  double limit_;
  TuneResult best_;
  Model exact_;
  frontend::Samples samples_;
  std::vector<hlir::Layer> layers_;
  /// For each layer.
  std::map<Precision, std::vector<double>> times_;
};

}  // namespace

TuneResult tune(const Program& program, std::span<const Tensors> samples, double max_error,
                const Options& options) {
  if (!std::isfinite(max_error) || max_error < 0)
    fail<InputError>("the largest error must be a finite number of at least 0, not {}", max_error);
  const Tuning start{frontend::identity_of(program.source())};
  if (max_error == 0) return {start};
  if (samples.empty())
    throw InputError("choosing precisions needs at least one sample of the inputs");
  const Progress progress(program.source().name, options.progress, "tuning");
  Options trials = options;
  trials.precision = Precision::f32;
  trials.tuning = start;
  trials.seed = 0;  // Noise is no error.
  trials.cache = trials.progress = false;
  return Search(program, samples, kUsableError * max_error, trials, start).run();
}

}  // namespace cinter
