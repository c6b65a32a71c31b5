// A user's samples, and how far a model's results on them are from float32's.
#pragma once

#include "frontend/tune/states.h"

namespace cinter::frontend {

class Samples {
 public:
  /// `exact` gives the results to compare with. The inputs must outlive this. The states are
  /// those of the recurrences, and the inputs of any sample that are outputs for the one before.
  Samples(std::span<const Tensors> inputs, const Model& exact, const Source& source);

  /// The largest relative L2 distance of a float output, for one sample or for a stretch of the
  /// stream, or the share of another output's elements that differ over all samples. It gives up
  /// once that is past `limit`.
  double error_of(const Model& model, double limit) const;

  /// Runs a few of them for a short while. Returns the seconds of the quickest round, and adds the
  /// number of rounds to `rounds`.
  double time(Context& context, int64_t& rounds) const;

 private:
  /// One run of the stream, with its states from the outputs of the run before.
  Tensors step(const Model& model, Tensors frame, const Tensors& before) const;
  void record_stream(const Model& exact);
  double error_alone(const Model& model, double limit) const;
  double error_in_stream(const Model& model, double limit) const;

  std::span<const Tensors> inputs_;
  std::vector<Tensors> expected_;
  States states_;
  /// Empty for a model without states.
  std::vector<Tensors> frames_, streamed_;
};

}  // namespace cinter::frontend
