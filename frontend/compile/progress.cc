#include "frontend/compile/progress.h"

#include <unistd.h>

#include <cctype>
#include <condition_variable>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <utility>

#include "runtime/support.h"

namespace cinter::frontend {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1b[K";

constexpr size_t kBarWidth = 12;

thread_local Progress* current = nullptr;

}  // namespace

Progress::Progress(const std::string& subject, bool wanted, const char* activity)
    : outer_(std::exchange(current, this)) {
  if (!wanted || isatty(STDERR_FILENO) == 0) return;
  // Short and plain, since a line that wraps cannot be erased.
  std::string name = std::filesystem::path(subject).filename().string().substr(0, 30);
  std::ranges::replace_if(name, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  ticker_ = std::jthread([this, title = fmt::format("{} {}", activity, name)](
                             const std::stop_token& stop) { show(stop, title); });
}

Progress::~Progress() { current = outer_; }

void Progress::enter(const char* stage) {
  if (current != nullptr) current->stage_ = stage;
  count(0, 0);
}

void Progress::count(size_t done, size_t all) {
  if (current == nullptr) return;
  current->done_ = done;
  current->all_ = all;
}

void Progress::show(const std::stop_token& stop, const std::string& subject) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  const auto stops_within = [&](std::chrono::milliseconds time) {
    return alarm.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };
  if (stops_within(1s)) return;
  do {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    const size_t all = all_, done = std::min<size_t>(done_, all);
    const std::string share =
        all > 0 ? fmt::format(" [{:{}}]", std::string(done * kBarWidth / all, '#'), kBarWidth) : "";
    std::fprintf(stderr, "%s%s: %s%s, %.1f s", kEraseLine, subject.c_str(), stage_.load(),
                 share.c_str(), elapsed.count());
  } while (!stops_within(200ms));
  std::fputs(kEraseLine, stderr);
}

}  // namespace cinter::frontend
