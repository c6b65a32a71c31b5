// Values as bytes, for keys and entries. Only the build that wrote them reads them, so there are no
// versions and the byte order is the machine's.
#pragma once

#include <cstring>
#include <tuple>
#include <utility>

#include "backends/llvm/digest.h"
#include "frontend/compile/pipeline.h"

namespace cinter::cache {

/// The members of a struct. The bindings stop compiling when a struct gains one.
template <class Struct>
auto members(Struct& value) {
  using T = std::remove_const_t<Struct>;
  if constexpr (std::same_as<T, runtime::Extent>) {
    auto& [number, is_open] = value;
    return std::tie(number, is_open);
  } else if constexpr (std::same_as<T, runtime::Parameter>) {
    auto& [input, part, dtype, shape, split] = value;
    return std::tie(input, part, dtype, shape, split);
  } else if constexpr (std::same_as<T, runtime::Result>) {
    auto& [name, dtype, rank, split] = value;
    return std::tie(name, dtype, rank, split);
  } else if constexpr (std::same_as<T, runtime::Signature>) {
    auto& [inputs, parameters, results, meetings, sizes, guards, checks, steps, blocks, is_random] =
        value;
    return std::tie(inputs, parameters, results, meetings, sizes, guards, checks, steps, blocks,
                    is_random);
  } else {
    static_assert(std::same_as<T, frontend::Artifact>);
    auto& [signature, constants, objects, ops] = value;
    return std::tie(signature, constants, objects, ops);
  }
}

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

/// Different sequences of values of the same types never give the same bytes. The elements of a
/// tensor are aligned, and are not copied.
class Encoder {
 public:
  template <class... Ts>
  Encoder& add(const Ts&... values) {
    (put(values), ...);
    return *this;
  }

  /// The bytes, which live as long as this does.
  std::vector<std::string_view> pieces() const {
    std::vector<std::string_view> all;
    for (const auto& [before, tensor] : done_)
      append(all, std::array<std::string_view, 2>{before, runtime::bytes_of(tensor)});
    all.emplace_back(bytes_);
    return all;
  }
  std::string digest() const { return backends::digest(pieces()); }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Number<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      put(value.size());
      bytes_ += value;
    } else if constexpr (std::ranges::range<T>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      std::apply([&](const auto&... each) { add(each...); }, members(value));
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(const Tensor& tensor) {
    add(tensor.dtype(), tensor.shape());
    bytes_.resize(round_up(passed_ + std::ssize(bytes_), runtime::kAlignment) - passed_);
    passed_ += std::ssize(bytes_) + tensor.bytes();
    done_.emplace_back(std::exchange(bytes_, {}), tensor);
  }

  /// Each tensor with the bytes before it, the length of all that, and the bytes since.
  std::vector<std::pair<std::string, Tensor>> done_;
  int64_t passed_ = 0;
  std::string bytes_;
};

/// Its tensors share the memory of the entry. Throws `FileError` if the bytes end early.
class Decoder {
 public:
  explicit Decoder(Tensor entry)
      : entry_(std::make_shared<Tensor>(std::move(entry))), rest_(runtime::bytes_of(*entry_)) {}

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) throw FileError("the entry is truncated");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class T>
  void get(T& value) {
    if constexpr (Number<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      std::apply([&](auto&... each) { (get(each), ...); }, members(value));
    }
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) get(value.emplace());
  }
  template <class T>
  void get(std::vector<T>& items) {
    for (auto n = next<size_t>(); n > 0; --n) get(items.emplace_back());
  }
  void get(std::string& text) { text = take(next<size_t>()); }
  void get(Tensor& tensor) {
    const auto dtype = next<DType>();
    const auto shape = next<std::vector<int64_t>>();
    const int64_t passed = entry_->bytes() - std::ssize(rest_);
    const int64_t start = round_up(passed, runtime::kAlignment);
    take(start - passed + runtime::checked_size(dtype, shape) * size_of(dtype));
    tensor = Tensor::view(dtype, shape, static_cast<std::byte*>(entry_->data()) + start, entry_);
  }

  std::shared_ptr<Tensor> entry_;
  std::string_view rest_;
};

}  // namespace cinter::cache
