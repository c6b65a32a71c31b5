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

/// Position-independent ELF objects that hold no weights and no host addresses.
struct ObjectCode {
  std::vector<std::string> objects;
  /// The messages of the checks, by the number that `Frame::fault` reports.
  std::vector<std::string> checks;
};

/// Compiles on all cores. The result does not depend on their number.
ObjectCode generate_objects(const lang::Module& module, const CodegenOptions& options);
std::string generate_ir(const lang::Module& module, const CodegenOptions& options);
std::string generate_assembly(const lang::Module& module, const CodegenOptions& options);

/// LLVM's name for this machine's kind of core, such as "znver3".
std::string host_cpu_name();

/// Links the objects from `generate_objects`, with the default prefix, into this process. Their
/// memory is freed with the last copy of the result.
runtime::Code load_objects(std::span<const std::string> objects);

}  // namespace cinter::backends
