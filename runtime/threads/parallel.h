#pragma once

#include <cstdint>
#include <functional>

namespace cinter::runtime {

/// Calls `work` for each number below `count`, on up to `threads` of the caller's team. If calls
/// throw, the caller gets one of their exceptions.
void in_parallel(int64_t count, int64_t threads, const std::function<void(int64_t)>& work);

}  // namespace cinter::runtime
