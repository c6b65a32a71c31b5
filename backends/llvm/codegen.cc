#include "backends/llvm/codegen.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>

#include <future>
#include <mutex>
#include <set>

#include "backends/llvm/kernel.h"
#include "backends/llvm/lean_passes.h"
#include "runtime/machine/quota.h"

namespace cinter::backends {
namespace {

/// An object costs about a millisecond of its own, and a kernel takes several.
constexpr size_t kKernelsPerObject = 6;

std::string features_of(const runtime::Target& target) {
  std::vector<std::string_view> names;
  for (const runtime::KnownFeature& each : runtime::kKnownFeatures) {
    if (target.has(each.feature)) names.push_back(each.for_llvm);
  }
  return join(names, ",");
}

std::unique_ptr<llvm::TargetMachine> make_machine(const runtime::Target& wanted) {
  std::string features = features_of(wanted);
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  if (!features.empty() && !triple.isX86())
    throw UnsupportedError("this build cannot generate x86 code");
  // Divisions are rare, and a shortcut for small operands would triple the code of each.
  if (triple.isX86()) features += features.empty() ? "-idivq-to-divl" : ",-idivq-to-divl";
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple.str(), error);
  if (target == nullptr) fail<UnsupportedError>("LLVM has no target for this machine: {}", error);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple.str(), triple.isX86() ? "x86-64" : "generic", features, {}, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

std::vector<std::string> checks_in(const lang::Module& module) {
  std::set<std::string> all;
  for (const lang::LoopKernel& kernel : module.kernels)
    all.insert(kernel.checks.begin(), kernel.checks.end());
  for (const lang::Call& call : module.calls) {
    if (const auto* fit = std::get_if<lang::RequireFit>(&call.what)) all.insert(fit->complaint);
  }
  return {all.begin(), all.end()};
}

/// Of a module in `parts`. The first has the entry points, and the others take the kernels in turn.
/// If there are no others, it has those too.
class Compilation {
 public:
  Compilation(llvm::TargetMachine& machine, const lang::Module& source,
              const CodegenOptions& options, std::span<const std::string> checks, size_t part = 0,
              size_t parts = 1)
      : machine_(machine), module_(options.prefix, context_) {
    context_.setDiscardValueNames(parts > 1);
    module_.setTargetTriple(machine.getTargetTriple().str());
    module_.setDataLayout(machine.createDataLayout());
    Builder builder(module_, options.target, checks);
    for (size_t n = 0; n < source.kernels.size(); ++n) {
      if (parts == 1 || 1 + n % (parts - 1) == part) emit_kernel(builder, source.kernels[n]);
    }
    // Calls and sizes lose little by the quick selector, and vectors lose much.
    machine.setFastISel(parts > 1 && part == 0);
    if (part == 0) emit_entries(builder, source, options.prefix, options.profile);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module_, &stream)) fail<Error>("internal error in cinter: {}", problems);
    optimise();
  }

  std::string ir() const {
    std::string text;
    llvm::raw_string_ostream(text) << module_;
    return text;
  }

  std::string machine_code(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    LeanPasses passes;
    const bool refused = machine_.addPassesToEmitFile(passes, stream, nullptr, type);
    CINTER_ASSERT(!refused);
    passes.run(module_);
    return bytes.str().str();
  }

 private:
  /// The code arrives vectorised and unrolled. What is left is to share and hoist its addresses.
  /// LLVM's newer pass builder would link every pass that it has.
  void optimise() {
    llvm::legacy::PassManager passes;
    passes.add(llvm::createTargetTransformInfoWrapperPass(machine_.getTargetIRAnalysis()));
    for (llvm::Pass* pass : std::initializer_list<llvm::Pass*>{
             llvm::createEarlyCSEPass(), llvm::createCFGSimplificationPass(),
             llvm::createLICMPass(), llvm::createEarlyCSEPass(/*UseMemorySSA=*/true),
             llvm::createInstSimplifyLegacyPass(), llvm::createDeadCodeEliminationPass()}) {
      passes.add(pass);
    }
    passes.run(module_);
  }

  llvm::TargetMachine& machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
};

}  // namespace

ObjectCode generate_objects(const lang::Module& module, const CodegenOptions& options) {
  const size_t parts = module.kernels.size() / kKernelsPerObject + 1;
  ObjectCode code{std::vector<std::string>(parts), checks_in(module)};
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    const auto machine = make_machine(options.target);
    for (size_t part = next++; part < parts; part = next++) {
      code.objects[part] = Compilation(*machine, module, options, code.checks, part, parts)
                               .machine_code(llvm::CodeGenFileType::ObjectFile);
    }
  };
  std::vector<std::future<void>> helpers;
  // With both policies, a thread that cannot be had is no error.
  while (helpers.size() + 1 < std::min<size_t>(parts, runtime::available_cpus()))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return code;
}

std::string host_cpu_name() { return llvm::sys::getHostCPUName().str(); }

std::string generate_ir(const lang::Module& module, const CodegenOptions& options) {
  return Compilation(*make_machine(options.target), module, options, checks_in(module)).ir();
}

std::string generate_assembly(const lang::Module& module, const CodegenOptions& options) {
  return Compilation(*make_machine(options.target), module, options, checks_in(module))
      .machine_code(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace cinter::backends
