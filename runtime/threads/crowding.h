#pragma once

#include <algorithm>
#include <cstdint>

namespace cinter::runtime {

/// Keeps a team small while other work wants its cores. A thread that waits for a core holds up
/// all the others at the next barrier, so fewer threads finish sooner. Times are in nanoseconds.
class Crowding {
 public:
  /// A thread judges by this much time in which it wanted a core, which is several time slices.
  static constexpr int64_t kWindow = 12'000'000;
  static bool is_crowded(int64_t wanted, int64_t got) { return 4 * got < 3 * wanted; }

  bool limits(int64_t threads) const { return limit_ < threads; }

  /// The most threads to use now. From time to time it tries more again.
  int64_t limit(int64_t now) {
    if (now >= until_) {
      limit_ *= 2;
      until_ = now + kShortestRest;
    }
    return limit_;
  }

  /// A team of `threads` was crowded. The more often that repeats, the later it tries again.
  void note(int64_t threads, int64_t now) {
    const bool repeats = now < until_ + rest_ + 2 * kWindow;
    rest_ = repeats ? std::min(2 * rest_, kLongestRest) : kShortestRest;
    limit_ = std::max<int64_t>(threads / 2, 1);
    until_ = now + rest_;
  }

 private:
  static constexpr int64_t kShortestRest = kWindow, kLongestRest = 64 * kWindow;

  int64_t limit_ = INT64_MAX, until_ = 0, rest_ = 0;
};

/// Whether the calling thread's team is at present smaller than `threads` for that reason.
bool is_held_below(int64_t threads);

}  // namespace cinter::runtime
