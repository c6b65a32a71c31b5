#include "frontend/tune/samples.h"

#include <chrono>
#include <cmath>
#include <random>

#include "runtime/support.h"

namespace cinter::frontend {
namespace {

using Clock = std::chrono::steady_clock;

/// A state that another runtime computed is this close to ours.
constexpr double kSameState = 1e-3;
constexpr size_t kTimedSamples = 8;
constexpr std::chrono::milliseconds kTurn(25);

/// A recurrence can hold a small error for hundreds of frames and then take another course, so the
/// stream is as long as these allow, and is judged in stretches.
constexpr size_t kMostFrames = 3000, kStretch = 100;
constexpr std::chrono::milliseconds kLongestStream(500);

/// The relative L2 distance over any number of tensors. It is infinite for another shape, or where
/// only one of them is finite.
class Distance {
 public:
  Distance& add(const Tensor& got, const Tensor& expected) {
    if (got.shape() != expected.shape()) gaps_ = INFINITY;
    for (int64_t n = 0; n < got.size() && std::isfinite(gaps_); ++n) {
      const double x = got.at(n).real(), y = expected.at(n).real();
      if (std::isfinite(x) && std::isfinite(y)) {
        gaps_ += (x - y) * (x - y);
        norm_ += y * y;
      } else if (x != y && !(std::isnan(x) && std::isnan(y))) {
        gaps_ = INFINITY;
      }
    }
    return *this;
  }

  double value() const { return gaps_ == 0 ? 0 : std::sqrt(gaps_ / norm_); }

 private:
  double gaps_ = 0, norm_ = 0;
};

double distance(const Tensor& got, const Tensor& expected) {
  return Distance().add(got, expected).value();
}

void find_carried(const Tensors& inputs, const Tensors& earlier, States& states) {
  for (const auto& [input, value] : inputs) {
    for (const auto& [output, result] : earlier) {
      // Zeros are how a stream starts, and so say nothing.
      if (is_float(value.dtype()) && value.dtype() == result.dtype() &&
          distance(value, result) <= kSameState &&
          distance(value, Tensor(value.dtype(), value.shape())) > 0) {
        states[input] = output;
      }
    }
  }
}

/// With its signals louder and softer here and there, so that a repeated frame does not lull the
/// state. A few numbers are likelier to be settings, and whole ones to be ids or masks.
Tensors varied(Tensors frame, std::mt19937& random) {
  constexpr int64_t kMostSettings = 8;
  std::uniform_real_distribution<float> factor(0.6F, 1.4F);
  for (auto& [name, tensor] : frame) {
    if (tensor.dtype() != DType::f32 || tensor.size() <= kMostSettings ||
        std::ranges::all_of(tensor.values<float>(),
                            [](float each) { return each == std::trunc(each); }))
      continue;
    tensor = tensor.clone();
    for (float& each : tensor.values<float>()) each *= factor(random);
  }
  return frame;
}

}  // namespace

Samples::Samples(std::span<const Tensors> inputs, const Model& exact, const Source& source)
    : inputs_(inputs) {
  for (const Tensors& sample : inputs) {
    if (!expected_.empty()) find_carried(sample, expected_.back(), states_);
    try {
      expected_.push_back(exact.run(sample));
    } catch (const Error&) {
      rethrow_in(fmt::format("sample {}", expected_.size() + 1));
    }
  }
  states_.merge(recurrent_states(source, inputs[0]));
  if (!states_.empty()) record_stream(exact);
}

Tensors Samples::step(const Model& model, Tensors frame, const Tensors& before) const {
  for (const auto& [input, output] : states_) {
    const auto given = frame.find(input);
    const auto state = before.find(output);
    if (given != frame.end() && state != before.end() && given->second.str() == state->second.str())
      given->second = state->second;
  }
  return model.run(frame);
}

void Samples::record_stream(const Model& exact) {
  std::mt19937 random(0);
  const auto end = Clock::now() + kLongestStream;
  for (size_t n = 0; n < inputs_.size() || (n < kMostFrames && Clock::now() < end); ++n) {
    frames_.push_back(n < inputs_.size() ? inputs_[n]
                                         : varied(inputs_[n % inputs_.size()], random));
    streamed_.push_back(step(exact, frames_[n], n > 0 ? streamed_.back() : Tensors()));
  }
}

double Samples::error_of(const Model& model, double limit) const {
  const double alone = error_alone(model, limit);
  return alone > limit ? alone : std::max(alone, error_in_stream(model, limit));
}

double Samples::error_alone(const Model& model, double limit) const {
  struct Tally {
    double different = 0, all = 0;
  };
  std::map<std::string, Tally> tallies;
  double worst = 0;
  for (size_t n = 0; n < inputs_.size() && worst <= limit; ++n) {
    for (const auto& [name, got] : model.run(inputs_[n])) {
      const Tensor& expected = expected_[n].at(name);
      if (is_float(got.dtype()) || got.shape() != expected.shape()) {
        worst = std::max(worst, distance(got, expected));
        continue;
      }
      Tally& tally = tallies[name];
      for (int64_t at = 0; at < got.size(); ++at)
        tally.different += got.at(at) != expected.at(at) ? 1 : 0;
      tally.all += static_cast<double>(got.size());
    }
  }
  for (const auto& [name, tally] : tallies)
    worst = std::max(worst, tally.different / std::max(tally.all, 1.0));
  return worst;
}

double Samples::error_in_stream(const Model& model, double limit) const {
  double worst = 0;
  Tensors outputs;
  for (size_t first = 0; first < frames_.size() && worst <= limit; first += kStretch) {
    std::map<std::string, Distance> distances;
    for (size_t n = first; n < std::min(first + kStretch, frames_.size()); ++n) {
      outputs = step(model, frames_[n], outputs);
      for (const auto& [name, got] : outputs) {
        if (is_float(got.dtype())) distances[name].add(got, streamed_[n].at(name));
      }
    }
    for (const auto& [name, each] : distances) worst = std::max(worst, each.value());
  }
  return worst;
}

double Samples::time(Context& context, int64_t& rounds) const {
  Tensors outputs;
  auto best = Clock::duration::max();
  const auto end = Clock::now() + kTurn;
  for (int round = 0; round < 2 || Clock::now() < end; ++round, ++rounds) {
    const auto start = Clock::now();
    for (const Tensors& sample : inputs_.first(std::min(inputs_.size(), kTimedSamples)))
      context.run(sample, outputs);
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

}  // namespace cinter::frontend
