#include "frontend/tune/samples.h"

#include <chrono>
#include <cmath>

#include "runtime/support.h"

namespace cinter::frontend {
namespace {

/// A state that another runtime computed is this close to ours.
constexpr double kSameState = 1e-3;
constexpr size_t kTimedSamples = 8;
constexpr std::chrono::milliseconds kTurn(60);

/// Infinite for another shape, or where only one of them is finite.
double distance(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return INFINITY;
  double gaps = 0, norm = 0;
  for (int64_t n = 0; n < got.size(); ++n) {
    const double x = got.at(n).real(), y = expected.at(n).real();
    if (std::isfinite(x) && std::isfinite(y)) {
      gaps += (x - y) * (x - y);
      norm += y * y;
    } else if (x != y && !(std::isnan(x) && std::isnan(y))) {
      return INFINITY;
    }
  }
  return gaps == 0 ? 0 : std::sqrt(gaps / norm);
}

std::map<std::string, std::string> find_carried(const Tensors& inputs, const Tensors& earlier) {
  std::map<std::string, std::string> carried;
  for (const auto& [input, value] : inputs) {
    for (const auto& [output, result] : earlier) {
      // Zeros are how a stream starts, and so say nothing.
      if (is_float(value.dtype()) && value.dtype() == result.dtype() &&
          distance(value, result) <= kSameState &&
          distance(value, Tensor(value.dtype(), value.shape())) > 0) {
        carried[input] = output;
      }
    }
  }
  return carried;
}

}  // namespace

Samples::Samples(std::span<const Tensors> inputs, const Model& exact) : inputs_(inputs) {
  for (const Tensors& sample : inputs) {
    carried_.push_back(find_carried(sample, expected_.empty() ? Tensors() : expected_.back()));
    try {
      expected_.push_back(exact.run(sample));
    } catch (const Error&) {
      rethrow_in(fmt::format("sample {}", carried_.size()));
    }
  }
}

double Samples::error_of(const Model& model, double limit) const {
  struct Tally {
    double different = 0, all = 0;
  };
  std::map<std::string, Tally> tallies;
  double worst = 0;
  Tensors outputs;
  for (size_t n = 0; n < inputs_.size() && worst <= limit; ++n) {
    Tensors sample = inputs_[n];
    for (const auto& [input, output] : carried_[n]) sample[input] = outputs.at(output);
    outputs = model.run(sample);
    for (const auto& [name, expected] : expected_[n]) {
      const Tensor& got = outputs.at(name);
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

double Samples::time(Context& context, int64_t& rounds) const {
  using Clock = std::chrono::steady_clock;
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
