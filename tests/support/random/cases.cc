#include "tests/support/random/cases.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "frontend/tune/identity.h"
#include "hlir/scheduling/candidates.h"

namespace cinter::test {
namespace {

constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

int64_t setting(const char* name, int64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : usual;
}

std::string last_words;

void die_with_last_words(int signal) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void for_each_case(int64_t usual_count, const std::function<bool(uint64_t seed)>& check) {
  const auto handlers = transformed(
      kFatalSignals, [](int signal) { return std::signal(signal, die_with_last_words); });
  const int64_t first = setting("CINTER_RANDOM_SEED", 0);
  const int64_t wanted = setting("CINTER_RANDOM_CASES", usual_count);
  int64_t seed = first;
  for (int64_t counted = 0; counted < wanted; ++seed) {
    const std::string name = fmt::format("CINTER_RANDOM_SEED={}", seed);
    last_words = fmt::format("crashed at {}\n", name);
    SCOPED_TRACE(name);
    counted += check(seed) ? 1 : 0;
    if (seed - first >= 2 * counted + 20) {
      ADD_FAILURE() << "only " << counted << " cases count so far";
      break;
    }
  }
  for (size_t n = 0; n < handlers.size(); ++n) std::signal(kFatalSignals[n], handlers[n]);
  std::printf(
      "%s\n",
      fmt::format("{} cases count, of the seeds {} to {}", wanted, first, seed - 1).c_str());
}

bool crashes(const std::function<void()>& run) {
  const pid_t child = fork();
  if (child == 0) {
    last_words.clear();
    run();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status);
}

Configuration Configuration::draw(uint64_t seed) {
  Random random(seed * 31 + 7);
  const auto one_in = [&](int64_t count) { return random.integer(1, count) == 1; };
  const Isa isa =
      std::array{Isa::portable, Isa::avx2, Isa::avx512, Isa::avx512}[random.integer(0, 3)];
  Options drawn{.threads = static_cast<int>(random.integer(1, 4)),
                .isa = runtime::host_supports(isa) ? isa : Isa::native,
                .gemm = static_cast<Gemm>(random.integer(0, 2)),
                .profile = one_in(20)};
  if (one_in(3)) {
    drawn.passes = pass_names();
    const bool keeps_some = one_in(2);
    std::erase_if(*drawn.passes, [&](const std::string&) { return !keeps_some || one_in(2); });
  }
  return {drawn, one_in(2), !one_in(3), one_in(2), one_in(4) ? std::optional(seed) : std::nullopt};
}

frontend::Lowered Configuration::lower(const frontend::Source& source) const {
  runtime::Target target = runtime::Target::of(options);
  if (has_tiny_caches) {
    target.l1_bytes = 1 << 10;
    target.l2_bytes = 16 << 10;
  }
  frontend::Lowered lowered = frontend::lower(source, options, frontend::trace(source, {}), target);
  if (!plan_seed) return lowered;
  Random random(*plan_seed);
  Tuning tuning{.model = frontend::identity_of(source), .machine = frontend::machine_of(options)};
  for (const auto& call : lowered.decisions) {
    for (const auto& [site, usual] : call) {
      const std::vector<hlir::Plan> plans = alternatives(site, target);
      tuning.plans[subject_of(site)] =
          describe(plans[random.integer(0, std::ssize(plans) - 1)], site);
    }
  }
  Options tuned = options;
  tuned.tuning = tuning;
  return frontend::lower(source, tuned, frontend::trace(source, {}), target);
}

GuardedModel Configuration::compile(frontend::Lowered lowered) const {
  for (lang::Call& call : lowered.module.calls) {
    auto* kernel = std::get_if<lang::CallKernel>(&call.what);
    if (kernel != nullptr && forces_threads) kernel->threads = lang::thread_limit();
  }
  if (separates_slots) separate_slots(lowered);
  return {lowered, options};
}

std::string Configuration::str() const {
  return fmt::format("{}, {} threads{}, gemm {}, passes: {}{}{}",
                     runtime::named_set(options.isa).name, options.threads,
                     forces_threads ? " always" : "",
                     std::array{"automatic", "jit", "onednn"}[static_cast<int>(options.gemm)],
                     options.passes ? join(*options.passes) : "all",
                     has_tiny_caches ? ", tiny caches" : "", plan_seed ? ", drawn plans" : "");
}

}  // namespace cinter::test
