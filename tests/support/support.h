// What most tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "cinter/cinter.h"

namespace cinter::test {

using Ints = std::vector<int64_t>;
using Reals = std::vector<double>;

/// The default options, with the ISA and the GEMM back end that $CINTER_TEST_ISA and
/// $CINTER_TEST_GEMM name. CTest reruns the suites named *Conformance* under several of them.
Options options();

/// Whether $CINTER_TEST_FULL_SIZE asks for the long runs.
bool is_full_size();

/// Seeded data, centred on zero, so that gates do not saturate and mistakes show.
class Random {
 public:
  explicit Random(uint64_t seed = 1) : engine_(seed) {}

  Tensor normal(Ints shape, double deviation = 1, DType dtype = DType::f32);
  /// With a deviation of one over the root of the first dim.
  Tensor weight(const Ints& shape);
  Tensor uniform(Ints shape, double low, double high, DType dtype = DType::f32);
  /// In [low, high].
  Tensor integers(Ints shape, int64_t low, int64_t high, DType dtype = DType::i64);
  int64_t integer(int64_t low, int64_t high);

 private:
  std::mt19937_64 engine_;
};

Tensor floats(Ints shape, const Reals& values);
Reals reals_of(const Tensor& tensor);

inline std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

/// Equal shapes, and `|got - expected| <= absolute + relative * |expected|`. NaN matches NaN, and
/// integers must be equal.
testing::AssertionResult close(const Tensor& got, const Tensor& expected, double absolute = 1e-5,
                               double relative = 1e-5);
/// Against row-major values.
testing::AssertionResult close(const Tensor& got, const Reals& expected, double absolute = 1e-5,
                               double relative = 1e-5);

/// Matches a callable that throws `Exception` with `text` in its message.
template <class Exception = Error>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

/// The folder of trained models that $CINTER_MODELS names. Tests that need it skip without it.
std::optional<std::filesystem::path> models_folder();

/// A new folder that is removed with all its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Returns the file's path.
  std::filesystem::path write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path path_;
};

struct Outcome {
  /// -1 for a signal.
  int status;
  std::string out, err;
};

/// Runs a program, with no shell between.
Outcome run_program(const std::vector<std::string>& words);
/// Runs the `cinter` that was built beside the tests.
Outcome run_cinter(std::vector<std::string> arguments);

}  // namespace cinter::test
