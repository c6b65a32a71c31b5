#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "runtime/threads/fork.h"

namespace cinter::runtime {

/// What the routines of one executable build on first use. It is freed with the executable, so two
/// models can never meet through a name or an address.
class SharedState {
 public:
  /// The object with this number, which `make` returns as a `shared_ptr<T>` the first time.
  template <class T, class Make>
  T& get(int64_t number, Make make) {
    const Lock lock(mutex_);
    std::shared_ptr<void>& entry = entries_[number];
    if (!entry) entry = make();
    return *static_cast<T*>(entry.get());
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<void>> entries_;
};

}  // namespace cinter::runtime
