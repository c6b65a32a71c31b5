#include <sys/syscall.h>
#include <unistd.h>

#include "cinter/c_api.h"
#include "cinter/passes.h"
#include "frontend/cli/commands.h"
#include "frontend/python/bindings.h"
#include "frontend/run/variants.h"
#include "runtime/call/cancellation.h"
#include "runtime/support.h"
#include "runtime/threads/fork.h"

namespace cinter::python {
namespace {

void set_error(const char* type, const std::exception& error) {
  PyErr_SetObject(nb::module_::import_("cinter._errors").attr(type).ptr(),
                  decoded(error.what()).ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const frontend::RefusedSizes& error) {
    set_error("RefusedSizes", error);
  } catch (const InputError& error) {
    set_error("InputError", error);
  } catch (const cli::UsageError& error) {
    set_error("InputError", error);
  } catch (const ShapeError& error) {
    set_error("ShapeError", error);
  } catch (const FileError& error) {
    set_error("FileError", error);
  } catch (const UnsupportedError& error) {
    set_error("UnsupportedError", error);
  } catch (const CancelledError& error) {
    if (PyErr_Occurred() == nullptr) set_error("CancelledError", error);
  } catch (const Error& error) {
    set_error("Error", error);
  }
}

/// Runs Python's signal handlers in the middle of a run. What they raise stays set for the caller.
bool is_interrupted() {
  if (syscall(SYS_gettid) != getpid()) return false;  // Only the main thread has them.
  const runtime::ForkPause pause;
  const nb::gil_scoped_acquire held;
  return PyErr_CheckSignals() != 0;
}

int run_command(const std::vector<std::string>& words) {
  const auto argv = transformed(words, [](const std::string& word) { return word.c_str(); });
  return cli::main(static_cast<int>(argv.size()), argv.data());
}

}  // namespace

frontend::Settings parse(const SettingList& list) {
  frontend::Settings settings;
  for (const auto& [name, value] : list) settings.set(name, value);
  return settings;
}

nb::object decoded(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

NB_MODULE(_core, module) {
  // Models that a daemon thread or another package still holds at exit are no leak of ours.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  runtime::set_interrupt_check(is_interrupted);
  module.attr("version") = cinter_version();
  module.def("main", run_command, nb::call_guard<nb::gil_scoped_release>());
  module.def("pass_names", pass_names);
  module.def("is_compatible", is_compatible);
  bind_arrays(module);
  bind_programs(module);
  bind_running(module);
  bind_builder(module);
}

}  // namespace cinter::python
