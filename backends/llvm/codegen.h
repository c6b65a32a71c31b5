// From a module to machine code. This header is nearly all that other layers see of LLVM.
#pragma once

#include "lang/loops/module.h"
#include "runtime/call/executable.h"
#include "runtime/machine/target.h"

namespace cinter::backends {

struct CodegenOptions {
  runtime::Target target;
  /// The entry points are `prefix`_plan and `prefix`_run.
  std::string prefix = "cinter";
  bool profile = false;
};

/// A position-independent ELF object that holds no weights and no host addresses.
struct ObjectCode {
  std::string bytes;
  /// The messages of the checks, by the number that `Frame::fault` reports.
  std::vector<std::string> checks;
};

ObjectCode generate_object(const lang::Module& module, const CodegenOptions& options);
std::string generate_ir(const lang::Module& module, const CodegenOptions& options);
std::string generate_assembly(const lang::Module& module, const CodegenOptions& options);

/// Links an object from `generate_object`, with the default prefix, into this process. Its memory
/// is freed with the last copy of the result.
runtime::Code load_object(std::string_view bytes);

}  // namespace cinter::backends
