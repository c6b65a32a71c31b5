#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cinter {

namespace lang {
struct Term;
struct Polynomial;
}  // namespace lang

/// A 64-bit integer that may be symbolic: a size, a loop variable, or arithmetic on them.
///
/// It is kept in a canonical form, so `2 * (n + 1) - n == n + 2`. Equality compares these forms:
/// two indices that differ may still take the same value in a run.
class Index {
 public:
  Index() = default;
  template <std::integral T>
  Index(T value) : offset_(static_cast<int64_t>(value)) {}

  /// An open size, known only at run time. Equal names stand for the same size.
  Index(const char* name) : Index(std::string(name)) {}
  Index(const std::string& name);

  /// The value, if it does not depend on anything.
  std::optional<int64_t> constant() const { return terms_ ? std::nullopt : std::optional(offset_); }

  std::string str() const;

  friend bool operator==(const Index& a, const Index& b);

 private:
  friend struct lang::Polynomial;

  int64_t offset_ = 0;
  std::shared_ptr<const std::vector<lang::Term>> terms_;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator-(const Index& a);
Index operator*(const Index& a, const Index& b);
/// Rounds down. The divisor must be positive.
Index operator/(const Index& a, const Index& b);
/// Never negative. The divisor must be positive.
Index operator%(const Index& a, const Index& b);
Index min(const Index& a, const Index& b);
Index max(const Index& a, const Index& b);

/// A size: `Shape{"batch", 128}` has one open size and one constant.
using Dim = Index;
using Shape = std::vector<Dim>;

}  // namespace cinter
