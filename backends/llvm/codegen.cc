#include "backends/llvm/codegen.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>

#include "backends/llvm/kernel.h"

namespace cinter::backends {
namespace {

/// The code arrives vectorised and unrolled. What is left is to share and hoist its addresses.
constexpr const char* kPasses =
    "function(early-cse,simplifycfg,loop-mssa(licm),early-cse<memssa>,instsimplify,adce)";

std::string features_of(const runtime::Target& target) {
  std::vector<std::string_view> names;
  for (const runtime::KnownFeature& each : runtime::kKnownFeatures) {
    if (target.has(each.feature)) names.push_back(each.for_llvm);
  }
  return join(names, ",");
}

/// These took half of code generation, and our kernels, whose addresses and order are already as
/// they should be, ran no faster for them. The options are global, but this copy of LLVM is ours.
void skip_slow_passes() {
  for (const auto& [name, value] : {std::pair("disable-lsr", "true"),
                                    {"disable-x86-domain-reassignment", "true"},
                                    {"x86-machine-combiner", "false"},
                                    {"enable-misched", "false"}}) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
      option->addOccurrence(0, name, value);
  }
}

std::unique_ptr<llvm::TargetMachine> make_machine(const std::string& features) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    skip_slow_passes();
  });
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  if (!features.empty() && !triple.isX86())
    throw UnsupportedError("this build cannot generate x86 code");
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple.str(), error);
  if (target == nullptr) fail<UnsupportedError>("LLVM has no target for this machine: {}", error);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple.str(), triple.isX86() ? "x86-64" : "generic", features, {}, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

class Compilation {
 public:
  Compilation(const lang::Module& source, const CodegenOptions& options)
      : machine_(make_machine(features_of(options.target))), module_(options.prefix, context_) {
    module_.setTargetTriple(machine_->getTargetTriple().str());
    module_.setDataLayout(machine_->createDataLayout());
    Builder builder(module_, options.target);
    emit_module(builder, source, options.prefix, options.profile);
    checks_ = builder.checks();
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
    llvm::legacy::PassManager passes;
    const bool refused = machine_->addPassesToEmitFile(passes, stream, nullptr, type);
    CINTER_ASSERT(!refused);
    passes.run(module_);
    return bytes.str().str();
  }

  const std::vector<std::string>& checks() const { return checks_; }

 private:
  void optimise() {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager components;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine_.get());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
    llvm::ModulePassManager passes;
    llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
    passes.run(module_, modules);
  }

  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  std::vector<std::string> checks_;
};

}  // namespace

ObjectCode generate_object(const lang::Module& module, const CodegenOptions& options) {
  Compilation compilation(module, options);
  return {compilation.machine_code(llvm::CodeGenFileType::ObjectFile), compilation.checks()};
}

std::string generate_ir(const lang::Module& module, const CodegenOptions& options) {
  return Compilation(module, options).ir();
}

std::string generate_assembly(const lang::Module& module, const CodegenOptions& options) {
  return Compilation(module, options).machine_code(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace cinter::backends
