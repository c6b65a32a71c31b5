#pragma once

#include <string>
#include <string_view>

namespace cinter::backends {

constexpr size_t kDigestLength = 64;

/// The BLAKE3 hash, in hexadecimal. It is cryptographic, so no file can pose as another.
std::string digest(std::string_view bytes);

}  // namespace cinter::backends
