#include "tests/support/support.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "runtime/machine/target.h"
#include "runtime/support.h"

namespace cinter::test {
namespace {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// Tests, and the programs that they start, leave the user's cache alone.
[[maybe_unused]] const int kCacheIsOff = setenv("CINTER_CACHE_MB", "0", 1);

/// Skips the whole run if it asks for instructions that this CPU lacks.
class RequireIsa : public testing::Environment {
  void SetUp() override {
    if (!runtime::host_supports(options().isa)) GTEST_SKIP() << "this CPU lacks the ISA";
  }
};
[[maybe_unused]] const auto* const kRequireIsa = testing::AddGlobalTestEnvironment(new RequireIsa);

}  // namespace

bool is_full_size() { return std::getenv("CINTER_TEST_FULL_SIZE") != nullptr; }

Options options() {
  Options result;
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512, Isa::avx512_bf16}) {
    if (environment("CINTER_TEST_ISA") == runtime::named_set(isa).name) result.isa = isa;
  }
  if (environment("CINTER_TEST_GEMM") == "jit") result.gemm = Gemm::jit;
  if (environment("CINTER_TEST_GEMM") == "onednn") result.gemm = Gemm::onednn;
  return result;
}

Tensor Random::normal(Ints shape, double deviation, DType dtype) {
  Tensor tensor(dtype, std::move(shape));
  std::normal_distribution<double> distribution(0, deviation);
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, distribution(engine_));
  return tensor;
}

Tensor Random::weight(const Ints& shape) {
  return normal(shape, 1 / std::sqrt(std::max(static_cast<double>(shape.at(0)), 1.0)));
}

Tensor Random::uniform(Ints shape, double low, double high, DType dtype) {
  Tensor tensor(dtype, std::move(shape));
  std::uniform_real_distribution<double> distribution(low, high);
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, distribution(engine_));
  return tensor;
}

Tensor Random::integers(Ints shape, int64_t low, int64_t high, DType dtype) {
  Tensor tensor(dtype, std::move(shape));
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, integer(low, high));
  return tensor;
}

int64_t Random::integer(int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(engine_);
}

Tensor floats(Ints shape, const Reals& values) {
  return Tensor::from(std::move(shape), values).cast(DType::f32);
}

Reals reals_of(const Tensor& tensor) {
  const Tensor wide = tensor.cast(DType::f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

testing::AssertionResult close(const Tensor& got, const Tensor& expected, double absolute,
                               double relative) {
  if (got.shape() != expected.shape()) {
    return testing::AssertionFailure() << "got " << got.str() << ", expected " << expected.str();
  }
  const bool exact = !is_float(got.dtype()) && !is_float(expected.dtype());
  for (int64_t n = 0; n < got.size(); ++n) {
    const double x = got.at(n).real();
    const double y = expected.at(n).real();
    const bool near = x == y || (std::isnan(x) && std::isnan(y)) ||
                      (std::isfinite(y) && std::abs(x - y) <= absolute + relative * std::abs(y));
    if (exact ? got.at(n).integer() != expected.at(n).integer() : !near) {
      return testing::AssertionFailure() << fmt::format("element {} of {} is {}, expected {}", n,
                                                        got, got.at(n), expected.at(n));
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult close(const Tensor& got, const Reals& expected, double absolute,
                               double relative) {
  if (got.size() != std::ssize(expected)) {
    return testing::AssertionFailure()
           << "got " << got.str() << ", expected " << expected.size() << " elements";
  }
  return close(got, Tensor::from(got.shape(), expected), absolute, relative);
}

std::optional<fs::path> models_folder() {
  const std::string folder = environment("CINTER_MODELS");
  return folder.empty() ? std::nullopt : std::optional<fs::path>(folder);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "cinter-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw FileError("cannot make a temporary folder");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

Outcome run_program(const std::vector<std::string>& words) {
  const TemporaryFolder folder;
  const fs::path out = folder.path() / "out";
  const fs::path err = folder.path() / "err";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  auto argv =
      transformed(words, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  argv.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail<FileError>("cannot start {}", words[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(out), contents(err)};
}

Outcome run_cinter(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   fs::read_symlink("/proc/self/exe").replace_filename(CINTER_PROGRAM));
  return run_program(arguments);
}

}  // namespace cinter::test
