#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

namespace cinter::frontend {

/// Once it has lived for a second, it keeps a line on standard error, if that is a terminal, that
/// says what this thread's compile is doing. It erases the line when it ends.
class Progress {
 public:
  Progress(const std::string& subject, bool wanted, const char* activity = "compiling");
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Tells this thread's `Progress`, if it has one. `stage` is a literal.
  static void enter(const char* stage);
  /// How far that stage has got.
  static void count(size_t done, size_t all);

 private:
  void show(const std::stop_token& stop, const std::string& subject) const;

  Progress* outer_;
  std::atomic<const char*> stage_ = "starting";
  std::atomic<size_t> done_ = 0, all_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::jthread ticker_;
};

}  // namespace cinter::frontend
