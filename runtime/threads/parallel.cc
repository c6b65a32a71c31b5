#include "runtime/threads/parallel.h"

#include <exception>

#include "runtime/call/abi.h"

namespace cinter::runtime {

void in_parallel(int64_t count, int64_t threads, const std::function<void(int64_t)>& work) {
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto share = [&](int64_t thread, int64_t team) {
    try {
      for (int64_t n = count * thread / team; n < count * (thread + 1) / team; ++n) work(n);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  const Task task = [](const void* function, int64_t thread, int64_t team, Barrier* /*barriers*/) {
    (*static_cast<const decltype(share)*>(function))(thread, team);
  };
  cinter_parallel(task, &share, std::min(count, threads));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace cinter::runtime
