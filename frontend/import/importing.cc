#include "frontend/import/importing.h"

namespace cinter::frontend {

void Gaps::add(const std::string& what, const std::string& where) {
  std::vector<std::string>& places = places_[what];
  // The body of a loop is traced several times.
  if (!where.empty() && seen_.emplace(what, where).second) places.push_back('"' + where + '"');
}

void Gaps::report() const {
  if (empty()) return;
  constexpr size_t kShown = 3;
  std::string message = "the model needs what cinter does not support:";
  for (const auto& [what, places] : places_) {
    message += "\n  " + what;
    if (places.empty()) continue;
    message += fmt::format(", in node{} {}", places.size() > 1 ? "s" : "",
                           join(std::span(places).first(std::min(places.size(), kShown))));
    if (places.size() > kShown) message += fmt::format(" and {} more", places.size() - kShown);
  }
  throw UnsupportedError(message);
}

bool has_word(std::string_view words, std::string_view word) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

}  // namespace cinter::frontend
