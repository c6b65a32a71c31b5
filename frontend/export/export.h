// A compiled model as a C library that needs nothing of cinter.
#pragma once

#include "frontend/export/c_source.h"

namespace cinter::exporting {

struct Library {
  /// The bytes of NAME.h, libNAME.a and libNAME.so.
  std::string header, archive, shared;
};

/// Whether it is a C identifier that cannot clash with cinter's own symbols.
bool is_valid_name(std::string_view name);

/// Every symbol starts with `name`. Pinned inputs keep their values, and an input that holds sizes
/// must be among them. This runs the C compiler that
/// $CC names, or else `cc`, and `objcopy` and `ar`.
Library make_library(const frontend::Lowered& lowered, Options options, const std::string& name,
                     const std::optional<StreamSetup>& streams = std::nullopt);

/// The files of cinter's build that a library is made from: runtime/call/exported.h, and an archive
/// of the runtime's routines.
std::string_view embedded_header();
std::string_view embedded_runtime();

}  // namespace cinter::exporting
