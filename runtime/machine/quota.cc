#include "runtime/machine/quota.h"

#include <sched.h>

#include <fstream>
#include <thread>

#include "runtime/support.h"

namespace cinter::runtime {
namespace {

namespace fs = std::filesystem;

/// From cgroup v2 or v1. Without a quota they hold "max" and -1.
std::optional<int64_t> quota_in(const fs::path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ceil_div(quota, period);
}

}  // namespace

std::optional<int64_t> cpu_quota(const fs::path& root) {
  std::optional<int64_t> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const fs::path mount = root / (is_version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // The groups around it bind it too, and a container may see its own as the outermost.
    for (fs::path path = fs::path(group).relative_path();; path = path.parent_path()) {
      if (const auto quota = quota_in(mount / path))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (path.empty()) break;
    }
  }
  return tightest;
}

int available_cpus() {
  cpu_set_t mask;
  const int64_t cpus = sched_getaffinity(0, sizeof mask, &mask) == 0
                           ? CPU_COUNT(&mask)
                           : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(std::max<int64_t>(1, std::min(cpus, cpu_quota().value_or(cpus))));
}

}  // namespace cinter::runtime
