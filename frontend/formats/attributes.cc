#include "frontend/formats/attributes.h"

#include "runtime/support.h"

namespace cinter::formats {

template <class T>
const T& Attributes::get(const std::string& name, const char* kind) const {
  if (!has(name)) fail<FileError>("attribute \"{}\" is missing", name);
  const Attribute& value = values_.at(name);
  if (const auto* other = std::get_if<Unreadable>(&value)) {
    fail<UnsupportedError>("attribute \"{}\" holds {}", name, other->what);
  }
  if (!std::holds_alternative<T>(value)) fail<FileError>("attribute \"{}\" is not {}", name, kind);
  return std::get<T>(value);
}

int64_t Attributes::integer(const std::string& name) const {
  return get<int64_t>(name, "an integer");
}

double Attributes::real(const std::string& name) const {
  const bool is_integer = has(name) && std::holds_alternative<int64_t>(values_.at(name));
  return is_integer ? static_cast<double>(integer(name)) : get<double>(name, "a number");
}

std::string Attributes::text(const std::string& name) const {
  return get<std::string>(name, "a string");
}

std::vector<int64_t> Attributes::integers(const std::string& name,
                                          std::vector<int64_t> fallback) const {
  if (!has(name)) return fallback;
  return get<std::vector<int64_t>>(name, "a list of integers");
}

std::vector<double> Attributes::reals(const std::string& name, std::vector<double> fallback) const {
  if (!has(name)) return fallback;
  if (const auto* whole = std::get_if<std::vector<int64_t>>(&values_.at(name))) {
    return transformed(*whole, [](int64_t value) { return static_cast<double>(value); });
  }
  return get<std::vector<double>>(name, "a list of numbers");
}

std::vector<std::string> Attributes::texts(const std::string& name,
                                           std::vector<std::string> fallback) const {
  if (!has(name)) return fallback;
  return get<std::vector<std::string>>(name, "a list of strings");
}

const Tensor& Attributes::tensor(const std::string& name) const {
  return get<Tensor>(name, "a tensor");
}

const OnnxGraph& Attributes::graph(const std::string& name) const {
  return *get<std::shared_ptr<const OnnxGraph>>(name, "a graph");
}

}  // namespace cinter::formats
