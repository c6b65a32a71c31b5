// Writing indices in isl's notation.
#pragma once

#include <isl/cpp.h>

#include <unordered_map>

#include "lang/index/index.h"

namespace cinter::lang {

/// Far above what any kernel needs, so that a pathological schedule fails instead of hanging.
inline thread_local unsigned long isl_budget = 50'000'000;

/// This thread's context, with a fresh operation budget. Objects from it stay on this thread.
isl::ctx isl_context();
/// isl may report a spent budget as a syntax error or a null, so this tries one more operation.
std::string cause_of(const isl::exception& error);

/// Whatever does not depend on a dimension becomes a parameter, however it is computed.
class AffineWriter {
 public:
  /// Lets `symbol` stand for the dimension `name`, until it is declared again.
  void declare(const Index& symbol, std::string name);

  /// Nothing if `index` is not affine in the dimensions.
  std::optional<std::string> write(const Index& index);

  /// A parameter that stands for `value`.
  std::string parameter(const Index& value);
  const Index& value_of(std::string_view parameter) const;

  /// "[p0, p1] -> ", for the parameters so far.
  std::string prefix() const;
  /// Conditions that the parameters are known to meet.
  std::vector<std::string> facts() const;

 private:
  bool varies(const Index& index) const;
  std::optional<std::string> write(const Term& term);

  std::unordered_map<SymbolId, std::string> dimensions_;
  std::vector<Index> parameters_;
};

/// The conditions joined by "and".
std::string conjunction(const std::vector<std::string>& conditions);

/// "S3[a0, a1]".
std::string tuple(size_t statement, char letter, size_t dimensions);

}  // namespace cinter::lang
