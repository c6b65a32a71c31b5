// These travel inside the library, so that export works wherever cinter is installed.
#include <string_view>

#define CINTER_EMBED(symbol, path)                                              \
  asm(".pushsection .rodata\n" #symbol "_start: .incbin \"" path "\"\n" #symbol \
      "_end:\n.popsection");                                                    \
  extern "C" [[gnu::visibility("hidden")]] const char symbol##_start[], symbol##_end[]

CINTER_EMBED(embedded_header, CINTER_EXPORTED_HEADER);
CINTER_EMBED(embedded_runtime, CINTER_STANDALONE_ARCHIVE);

namespace cinter::exporting {

std::string_view embedded_header() { return {embedded_header_start, embedded_header_end}; }
std::string_view embedded_runtime() { return {embedded_runtime_start, embedded_runtime_end}; }

}  // namespace cinter::exporting
