#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/DebugObjectManagerPlugin.h>
#include <llvm/ExecutionEngine/Orc/EPCDebugObjectRegistrar.h>
#include <llvm/ExecutionEngine/Orc/EPCDynamicLibrarySearchGenerator.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <unistd.h>

#include <fstream>

#include "backends/llvm/codegen.h"
#include "backends/onednn/gemm.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::backends {
namespace {

namespace orc = llvm::orc;

void require_success(llvm::Error error) {
  if (error) fail<Error>("cannot load generated code: {}", llvm::toString(std::move(error)));
}

template <class T>
T take(llvm::Expected<T> result) {
  require_success(result.takeError());
  return std::move(*result);
}

/// Appends each function's address and name to the file in which `perf` looks for generated code.
class PerfMap : public orc::ObjectLinkingLayer::Plugin {
 public:
  void modifyPassConfig(orc::MaterializationResponsibility& /*owner*/,
                        llvm::jitlink::LinkGraph& /*graph*/,
                        llvm::jitlink::PassConfiguration& config) override {
    config.PostFixupPasses.emplace_back([](llvm::jitlink::LinkGraph& graph) {
      std::ofstream map(fmt::format("/tmp/perf-{}.map", getpid()), std::ios::app);
      for (const llvm::jitlink::Symbol* symbol : graph.defined_symbols()) {
        if (!symbol->isCallable() || !symbol->hasName()) continue;
        map << fmt::format("{:x} {:x} {}\n", symbol->getAddress().getValue(), symbol->getSize(),
                           symbol->getName().str())
            << std::flush;
      }
      return llvm::Error::success();
    });
  }

  llvm::Error notifyFailed(orc::MaterializationResponsibility& /*owner*/) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib& /*library*/,
                                      orc::ResourceKey /*key*/) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib& /*library*/, orc::ResourceKey /*to*/,
                                   orc::ResourceKey /*from*/) override {}
};

/// Neither tool can be told that code is gone, so this is on request only.
bool shows_symbols() { return std::getenv("CINTER_JIT_SYMBOLS") != nullptr; }

/// An ORC session for one model. Ending it frees the code and its symbol names, and no two models
/// share a lock or a name.
class Session {
 public:
  Session()
      : session_(take(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        linker_(session_),
        library_(session_.createBareJITDylib("model")) {
    session_.setErrorReporter(
        [this](llvm::Error error) { problems_ += llvm::toString(std::move(error)); });
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { llvm::consumeError(session_.endSession()); }

  void show_symbols() {
    constexpr bool kNeedsDebugSections = false;
    constexpr bool kTellsDebugger = true;
    auto registrar = std::make_unique<orc::EPCDebugObjectRegistrar>(
        session_, orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderGDBWrapper));
    linker_.addPlugin(std::make_unique<orc::DebugObjectManagerPlugin>(
        session_, std::move(registrar), kNeedsDebugSections, kTellsDebugger));
    linker_.addPlugin(std::make_unique<PerfMap>());
  }

  void link(std::span<const std::string> objects) {
    orc::SymbolMap host;
    const auto offer = [&](const std::string& name, auto* function) {
      host[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                     llvm::JITSymbolFlags::Exported};
    };
    offer("cinter_parallel", runtime::cinter_parallel);
    offer("cinter_barrier", runtime::cinter_barrier);
    offer("cinter_fault", runtime::cinter_fault);
    offer("cinter_grow", runtime::cinter_grow);
    offer("cinter_reserve_output", runtime::cinter_reserve_output);
    offer("cinter_poll", runtime::cinter_poll);
    offer(runtime::kGemmSymbol, onednn_gemm);
    offer("cinter_tick", runtime::cinter_tick);
    for (const auto& [name, routine] : runtime::routines()) offer(name, routine);
    for (const auto& dot : lang::dot_instructions()) offer(dot.symbol(), dot.definition);
    require_success(library_.define(orc::absoluteSymbols(std::move(host))));
    // By name, because a Python module's libraries are not among the process's global symbols.
    library_.addGenerator(take(orc::EPCDynamicLibrarySearchGenerator::Load(session_, "libm.so.6")));
    library_.addGenerator(
        take(orc::EPCDynamicLibrarySearchGenerator::GetForTargetProcess(session_)));
    for (const std::string& bytes : objects)
      require_success(linker_.add(library_, llvm::MemoryBuffer::getMemBufferCopy(bytes)));
  }

  template <class Function>
  Function find(const char* name) {
    auto symbol = session_.lookup({&library_}, name);
    if (!symbol) {
      fail<Error>("cannot load generated code: {} {}", problems_,
                  llvm::toString(symbol.takeError()));
    }
    return symbol->getAddress().toPtr<Function>();
  }

 private:
  std::string problems_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer linker_;
  orc::JITDylib& library_;
};

}  // namespace

runtime::Code load_objects(std::span<const std::string> objects) {
  const auto session = std::make_shared<Session>();
  if (shows_symbols()) session->show_symbols();
  session->link(objects);
  return {session->find<runtime::PlanFunction>("cinter_plan"),
          session->find<runtime::RunFunction>("cinter_run"), session};
}

}  // namespace cinter::backends
