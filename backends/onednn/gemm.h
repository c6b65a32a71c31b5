// Matrix products by oneDNN. This header is all that other layers see of it.
#pragma once

#include <string>

#include "runtime/call/abi.h"
#include "runtime/routines/gemm_call.h"

namespace cinter::backends {

/// The routine that `runtime::kGemmSymbol` names.
void onednn_gemm(runtime::Frame* frame, void* const* buffers, const int64_t* integers);

/// Found by trying, once for each process, since they vary with oneDNN's version and the CPU.
const runtime::GemmAbilities& onednn_abilities();

/// Such as "2.6.3".
std::string onednn_version();

}  // namespace cinter::backends
