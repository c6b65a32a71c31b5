#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace cinter::runtime {

/// How many CPUs' worth of time the process's control groups allow it, rounded up, or nothing
/// without a limit. `root` holds `proc` and `sys`.
std::optional<int64_t> cpu_quota(const std::filesystem::path& root = "/");

/// The CPUs that this process may use, given its affinity mask and its quota.
int available_cpus();

}  // namespace cinter::runtime
