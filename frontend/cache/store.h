// A bounded folder of entries, which any number of processes share without locks.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cinter/tensor.h"

namespace cinter::cache {

/// Its files never make it throw. An entry that cannot be read is absent, and one that cannot be
/// written is dropped.
class Store {
 public:
  Store(std::filesystem::path folder, uintmax_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  /// The one that the environment names, unless it turns the cache off. Throws `InputError` for a
  /// bound that is no number.
  static std::optional<Store> from_environment();

  /// Its bytes, or nothing if the entry is missing or damaged.
  std::optional<Tensor> read(const std::string& name) const;
  /// Replaces the entry in one step, and removes those that were used longest ago to make room.
  void write(const std::string& name, std::vector<std::string_view> pieces) const;
  void mark_used(const std::string& name) const;

  /// The names that start with `prefix`, the one used last first.
  std::vector<std::string> list(std::string_view prefix) const;

 private:
  std::filesystem::path path_of(const std::string& name) const;
  void evict() const;

  std::filesystem::path folder_;
  uintmax_t max_bytes_;
};

}  // namespace cinter::cache
