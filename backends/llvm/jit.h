#pragma once

#include <string_view>

#include "runtime/call/executable.h"

namespace cinter::backends {

/// Links an object from `generate_object`, with the default prefix, into this process. Its memory
/// is freed with the last copy of the result.
runtime::Code load_object(std::string_view bytes);

}  // namespace cinter::backends
