// A user's samples, and how far a model's results on them are from float32's.
#pragma once

#include "cinter/model.h"

namespace cinter::frontend {

class Samples {
 public:
  /// `exact` gives the results to compare with. The inputs must outlive this.
  Samples(std::span<const Tensors> inputs, const Model& exact);

  /// The largest relative L2 distance of a float output for any one sample, or the share of another
  /// output's elements that differ over all samples. It gives up once that is past `limit`.
  double error_of(const Model& model, double limit) const;

  /// Runs a few of them for a short while. Returns the seconds of the quickest round, and adds the
  /// number of rounds to `rounds`.
  double time(Context& context, int64_t& rounds) const;

 private:
  std::span<const Tensors> inputs_;
  std::vector<Tensors> expected_;
  /// For each sample, the inputs that are outputs of the one before, with the names of those.
  std::vector<std::map<std::string, std::string>> carried_;
};

}  // namespace cinter::frontend
