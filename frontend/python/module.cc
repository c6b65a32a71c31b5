#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>

#include <unistd.h>

#include <cstring>

#include "cinter/c_api.h"
#include "cinter/passes.h"
#include "cinter/stream.h"
#include "cinter/tune.h"
#include "frontend/cli/commands.h"
#include "frontend/compile/settings.h"
#include "frontend/compile/source.h"
#include "frontend/python/bindings.h"
#include "runtime/call/cancellation.h"
#include "runtime/threads/fork.h"

namespace cinter::python {
namespace {

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using SettingList = std::vector<std::pair<std::string, std::string>>;

/// Without the GIL, two threads could be in one stream at once.
struct SharedStream {
  Stream stream;
  std::mutex mutex;
};

/// NumPy has no bfloat16 and no tiny types, so wider ones stand in for them.
DType in_numpy(DType dtype) {
  if (dtype != DType::bf16 && !is_tiny(dtype)) return dtype;
  return is_float(dtype) ? DType::f32 : is_signed_integer(dtype) ? DType::i8 : DType::u8;
}

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = is_float(dtype)            ? Code::Float
                    : is_signed_integer(dtype) ? Code::Int
                    : is_integer(dtype)        ? Code::UInt
                                               : Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

Tensor view_of(const Array& array, const std::string& type, const std::vector<int64_t>& offsets) {
  const DType dtype = parse_dtype(type);
  CINTER_ASSERT(array.dtype() == dlpack_type(in_numpy(dtype)));
  return Tensor::view(in_numpy(dtype), {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                      const_cast<void*>(array.data()))
      .set_offsets(offsets)
      .cast(dtype);
}

nb::ndarray<nb::numpy> to_numpy(const Tensor& tensor) {
  auto* kept = new Tensor(tensor.cast(in_numpy(tensor.dtype())));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return {kept->data(), shape.size(), shape.data(), owner, nullptr, dlpack_type(kept->dtype())};
}

frontend::Settings parse(const SettingList& list) {
  frontend::Settings settings;
  for (const auto& [name, value] : list) settings.set(name, value);
  return settings;
}

void set_error(const char* type, const Error& error) {
  // The message may quote a damaged file.
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
  PyErr_SetObject(nb::module_::import_("cinter._errors").attr(type).ptr(), message.ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const InputError& error) {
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
  if (gettid() != getpid()) return false;  // Only the main thread has them.
  const runtime::ForkPause pause;
  const nb::gil_scoped_acquire held;
  return PyErr_CheckSignals() != 0;
}

void bind_data(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def("numpy", to_numpy)
      .def("offsets", &Tensor::offsets)
      .def("dtype", [](const Tensor& tensor) { return std::string(name_of(tensor.dtype())); });
  module.def("view", view_of, nb::arg().noconvert(), nb::arg(), nb::arg(), nb::keep_alive<0, 1>());
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def("dtype", [](const TensorInfo& info) { return std::string(name_of(info.dtype)); })
      .def("shape", [](const TensorInfo& info) { return info.shape; });
}

void bind_models(nb::module_& module) {
  const auto read = [](const std::string& path, const SettingList& settings) {
    return read_program(path, parse(settings).reading);
  };
  module.def("read", read, WithoutGil());
  const auto read_bytes = [](const nb::bytes& model, const nb::bytes& params,
                             const SettingList& settings) {
    const auto contents = [](const nb::bytes& x) {
      return std::as_bytes(std::span(x.c_str(), x.size()));
    };
    const auto program = contents(model), weights = contents(params);
    const nb::gil_scoped_release released;
    return read_program_bytes(program, parse(settings).reading, weights);
  };
  module.def("read_bytes", read_bytes);
  const auto compile_with = [](const Program& program, const SettingList& settings) {
    return compile(program, parse(settings).options);
  };
  const auto tune_with = [](const Program& program, const std::vector<Tensors>& samples,
                            double max_error, double seconds, const SettingList& settings) {
    Options options = parse(settings).options;
    const TuneResult precisions = tune(program, samples, max_error, options);
    options.tuning = precisions.tuning;
    const TuneResult plans = tune_plans(program, samples, seconds, options);
    return std::pair(format_tuning(plans.tuning),
                     std::pair(precisions.error, precisions.speed_up * plans.speed_up));
  };
  module.def("note_on_plans", [](const SettingList& settings) {
    return note_on_plans(parse(settings).options).value_or("");
  });
  module.def("read_tuning",
             [](const std::string& path) { return format_tuning(read_tuning(path)); });
  module.def("write_tuning", [](const std::string& text, const std::string& path) {
    write_tuning(parse_tuning(text), path);
  });
  nb::class_<Program>(module, "Program")
      .def("inputs", [](const Program& program) { return program.inputs(); })
      .def("defaults", &Program::defaults, nb::rv_policy::copy)
      .def("output_names", &Program::output_names)
      .def("files",
           [](const Program& program) {
             return transformed(program.source().files, [](auto file) { return file.string(); });
           })
      .def("compile", compile_with, WithoutGil())
      .def("tune", tune_with, WithoutGil());
  nb::class_<Model>(module, "Model")
      .def("run", &Model::run, WithoutGil())
      .def("cancel", &Model::cancel)
      .def("ops", &Model::ops)
      .def("compilations", &Model::compilations)
      .def("cache_hits", &Model::cache_hits);
}

void bind_streams(nb::module_& module) {
  const auto start = [](SharedStream* self, const Model& model, const Stream::Ties& ties,
                        const Tensors& initial) {
    new (self) SharedStream{Stream(model, ties, initial)};
  };
  const auto run = [](SharedStream& self, const Tensors& frame) {
    const runtime::Lock lock(self.mutex);
    return self.stream.run(frame);
  };
  const auto reset = [](SharedStream& self) {
    const runtime::Lock lock(self.mutex);
    self.stream.reset();
  };
  const auto state = [](SharedStream& self) {
    const runtime::Lock lock(self.mutex);
    Tensors copies;
    for (const auto& [name, tensor] : self.stream.state()) copies[name] = tensor.clone();
    return copies;
  };
  nb::class_<SharedStream>(module, "Stream")
      .def("__init__", start)
      .def("run", run, WithoutGil())
      .def("cancel", [](SharedStream& self) { self.stream.context().cancel(); })
      .def("reset", reset, WithoutGil())
      .def("state", state, WithoutGil());
}

int run_command(const std::vector<std::string>& words) {
  const auto argv = transformed(words, [](const std::string& word) { return word.c_str(); });
  return cli::main(static_cast<int>(argv.size()), argv.data());
}

}  // namespace

NB_MODULE(_core, module) {
  // Models that a daemon thread or another package still holds at exit are no leak of ours.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  runtime::set_interrupt_check(is_interrupted);
  module.attr("version") = cinter_version();
  module.def("main", run_command, WithoutGil());
  module.def("pass_names", pass_names);
  module.def("is_compatible", is_compatible);
  bind_data(module);
  bind_models(module);
  bind_streams(module);
  bind_builder(module);
}

}  // namespace cinter::python
