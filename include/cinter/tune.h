#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "cinter/model.h"

namespace cinter {

struct TuneResult {
  Tuning tuning;
  /// The largest relative L2 distance of an output from float32, on the samples.
  double error = 0;
  /// The time in float32 over the tuned time.
  double speed_up = 1;
};

/// Gives each layer the fastest precision that keeps every float output within the relative L2
/// distance `max_error` of float32, and every other output equal in all but that share of its
/// elements. A model that carries state must also keep to that over a long stream made of the
/// samples. With a `max_error` of 0, all stays float32.
TuneResult tune(const Program& program, std::span<const Tensors> samples, double max_error,
                const Options& options = {});

/// Spends up to about `seconds` timing other plans for the kernels, hottest first, on the first few
/// samples. The result has the winners, and the precisions of `options.tuning`. Its speed-up is
/// over the default plans, and its error is 0, since a plan changes only the order of sums.
TuneResult tune_plans(const Program& program, std::span<const Tensors> samples, double seconds,
                      const Options& options = {});

/// If `options.tuning` has plans that were timed on another kind of machine, or for another ISA, a
/// note that says that they are ignored.
std::optional<std::string> note_on_plans(const Options& options);

/// The text of a tuning file, and back. Parsing and reading throw `FileError`.
std::string format_tuning(const Tuning& tuning);
Tuning parse_tuning(std::string_view text);

Tuning read_tuning(const std::filesystem::path& path);
void write_tuning(const Tuning& tuning, const std::filesystem::path& path);

}  // namespace cinter
