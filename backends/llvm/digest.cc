#include "backends/llvm/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace cinter::backends {

std::string digest(std::span<const std::string_view> pieces) {
  llvm::BLAKE3 hash;
  for (const std::string_view piece : pieces) hash.update(llvm::StringRef(piece));
  return llvm::toHex(hash.final<kDigestLength / 2>(), /*LowerCase=*/true);
}

}  // namespace cinter::backends
