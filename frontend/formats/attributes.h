// A node's attributes as a file has them. Attribute names end at the importers.
#pragma once

#include <variant>

#include "cinter/tensor.h"

namespace cinter::formats {

struct OnnxGraph;

/// A value of a kind that cinter cannot read.
struct Unreadable {
  std::string what;
};

using Attribute = std::variant<Unreadable, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>, Tensor,
                               std::shared_ptr<const OnnxGraph>>;

/// Each getter throws `FileError` if the attribute is of another kind, or is missing and has no
/// default. An integer also serves as a real number.
class Attributes {
 public:
  void set(const std::string& name, Attribute value) {
    values_.insert_or_assign(name, std::move(value));
  }
  const std::map<std::string, Attribute>& all() const { return values_; }
  bool has(const std::string& name) const { return values_.contains(name); }

  int64_t integer(const std::string& name) const;
  int64_t integer(const std::string& name, int64_t fallback) const {
    return has(name) ? integer(name) : fallback;
  }
  bool flag(const std::string& name, bool fallback = false) const {
    return has(name) ? integer(name) != 0 : fallback;
  }
  double real(const std::string& name) const;
  double real(const std::string& name, double fallback) const {
    return has(name) ? real(name) : fallback;
  }
  std::string text(const std::string& name) const;
  std::string text(const std::string& name, const std::string& fallback) const {
    return has(name) ? text(name) : fallback;
  }

  /// A list that is missing is `fallback`.
  std::vector<int64_t> integers(const std::string& name, std::vector<int64_t> fallback = {}) const;
  std::vector<double> reals(const std::string& name, std::vector<double> fallback = {}) const;
  std::vector<std::string> texts(const std::string& name,
                                 std::vector<std::string> fallback = {}) const;

  const Tensor& tensor(const std::string& name) const;
  const OnnxGraph& graph(const std::string& name) const;

 private:
  template <class T>
  const T& get(const std::string& name, const char* kind) const;

  std::map<std::string, Attribute> values_;
};

}  // namespace cinter::formats
