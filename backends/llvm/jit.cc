#include "backends/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/EPCDynamicLibrarySearchGenerator.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include "backends/onednn/gemm.h"
#include "runtime/support.h"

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

/// An ORC session for one object. Ending it frees the code and its symbol names, and no two models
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

  void link(std::string_view bytes) {
    orc::SymbolMap host;
    const auto offer = [&](const char* name, auto* function) {
      host[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                     llvm::JITSymbolFlags::Exported};
    };
    offer("cinter_parallel", runtime::cinter_parallel);
    offer("cinter_barrier", runtime::cinter_barrier);
    offer("cinter_fault", runtime::cinter_fault);
    offer(runtime::kGemmSymbol, onednn_gemm);
    offer("cinter_tick", runtime::cinter_tick);
    for (const auto& [name, routine] : runtime::routines()) offer(name.c_str(), routine);
    require_success(library_.define(orc::absoluteSymbols(std::move(host))));
    // By name, because a Python module's libraries are not among the process's global symbols.
    library_.addGenerator(take(orc::EPCDynamicLibrarySearchGenerator::Load(session_, "libm.so.6")));
    library_.addGenerator(
        take(orc::EPCDynamicLibrarySearchGenerator::GetForTargetProcess(session_)));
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

runtime::Code load_object(std::string_view bytes) {
  const auto session = std::make_shared<Session>();
  session->link(bytes);
  return {session->find<runtime::PlanFunction>("cinter_plan"),
          session->find<runtime::RunFunction>("cinter_run"), session};
}

}  // namespace cinter::backends
