#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cinter::backends {

constexpr size_t kDigestLength = 64;

/// The BLAKE3 hash, in hexadecimal. It is cryptographic, so no file can pose as another.
std::string digest(std::span<const std::string_view> pieces);
inline std::string digest(std::string_view bytes) { return digest(std::span(&bytes, 1)); }

}  // namespace cinter::backends
