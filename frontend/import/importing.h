// What the importers share.
#pragma once

#include <set>

#include "hlir/graph/graph.h"

namespace cinter::frontend {

/// What an importer's entry returns: one value, or several.
struct Results : Values {
  Results(Value one) : Values{std::move(one)} {}
  Results(Values all) : Values(std::move(all)) {}
};

/// Collects all that a model needs and cinter lacks, for one message.
class Gaps {
 public:
  /// `where` may be empty.
  void add(const std::string& what, const std::string& where = "");
  bool empty() const { return places_.empty(); }
  /// Throws `UnsupportedError` unless it is empty.
  void report() const;

 private:
  std::map<std::string, std::vector<std::string>> places_;
  std::set<std::pair<std::string, std::string>> seen_;
};

/// Whether a list of words that spaces separate has this one.
bool has_word(std::string_view words, std::string_view word);

}  // namespace cinter::frontend
