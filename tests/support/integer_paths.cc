#include "tests/support/integer_paths.h"

#include <set>

#include "frontend/compile/pipeline.h"

namespace cinter::test {

std::vector<IntegerPath> integer_paths(Precision precision) {
  Options with = options();
  with.precision = precision;
  with.gemm = Gemm::jit;
  std::vector<IntegerPath> paths;
  for (const runtime::NamedSet& set : runtime::kNamedSets) {
    with.isa = set.isa;
    if (runtime::host_supports(set.isa) && set.isa != Isa::avx512_bf16)
      paths.push_back({std::string(set.name), with});
  }
  with.isa = Isa::portable;
  with.emulate_vnni = true;
  paths.push_back({"emulated VNNI", with});
  return paths;
}

std::string instructions_in(const Program& program, const Options& with) {
  const frontend::Lowered lowered = frontend::lower(program.source(), with);
  const std::string code = backends::generate_ir(lowered.module, frontend::codegen_options(with));
  std::set<std::string> names;
  for (const auto& call : lowered.decisions) {
    for (const hlir::Decision& decision : call) {
      if (decision.plan.dot != nullptr) names.insert(decision.plan.dot->name);
    }
  }
  // A plan that names one proves nothing unless the back end recognised it too.
  const bool is_issued =
      code.find("pmadd") != std::string::npos || code.find("vpdpbusd") != std::string::npos;
  return is_issued ? join(names, ",") : "";
}

}  // namespace cinter::test
