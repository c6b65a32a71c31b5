// Reading a program, and what can be done with one without running it.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "cinter/tune.h"
#include "frontend/cli/commands.h"
#include "frontend/compile/source.h"
#include "frontend/python/interface.h"
#include "runtime/threads/fork.h"

namespace cinter::python {
namespace {

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

Program read_bytes(const nb::bytes& model, const nb::bytes& params, const SettingList& settings) {
  const auto contents = [](const nb::bytes& x) {
    return std::as_bytes(std::span(x.c_str(), x.size()));
  };
  const auto program = contents(model), weights = contents(params);
  const nb::gil_scoped_release released;
  return read_program_bytes(program, parse(settings).reading, weights);
}

auto tune_with(const Program& program, const nb::list& samples, double max_error, double seconds,
               const SettingList& settings) {
  const Interface interface(program);
  std::vector<Borrowed> borrowed;
  for (const nb::handle sample : samples) borrowed.push_back(interface.inputs(sample));
  const auto runs = transformed(borrowed, std::mem_fn(&Borrowed::tensors));
  const nb::gil_scoped_release released;
  Options options = parse(settings).options;
  const TuneResult precisions = tune(program, runs, max_error, options);
  options.tuning = precisions.tuning;
  const TuneResult plans = tune_plans(program, runs, seconds, options);
  return std::pair(format_tuning(plans.tuning),
                   std::pair(precisions.error, precisions.speed_up * plans.speed_up));
}

/// What `explain` and `export` share: the inputs, the shapes to make up, the ties, the settings.
using Request =
    std::tuple<nb::object, std::vector<std::string>, std::optional<Stream::Ties>, SettingList>;

template <class Command>
auto as_command(Command command, const Program& program, cli::Arguments arguments,
                const Request& request) {
  const auto& [inputs, shapes, ties, settings] = request;
  const Borrowed given = Interface(program).inputs(inputs);
  const nb::gil_scoped_release released;
  const runtime::ForkGuard guard;
  arguments.given = given.tensors;
  arguments.shapes = shapes;
  arguments.streams = ties.has_value();
  arguments.ties = ties.value_or(Stream::Ties());
  arguments.options = parse(settings).options;
  return command(program, arguments);
}

nb::object explain(const Program& program, const std::string& stage, const Request& request) {
  const cli::Arguments arguments{.stage = stage, .json = stage == "json", .dot = stage == "dot"};
  return decoded(as_command(cli::explanation, program, arguments, request));
}

void export_library(const Program& program, const std::string& name, const std::string& folder,
                    const Request& request) {
  as_command(cli::write_library, program, {.output_dir = folder, .name = name}, request);
}

nb::tuple metadata_of(const Program& program) {
  const Metadata& file = program.metadata();
  nb::dict custom;
  for (const auto& [key, value] : file.custom) custom[decoded(key)] = decoded(value);
  return nb::make_tuple(decoded(file.producer), decoded(file.domain), decoded(file.description),
                        decoded(file.graph_name), decoded(file.graph_description), file.version,
                        custom);
}

std::vector<TensorInfo> default_types(const Program& program) {
  return transformed(program.defaults(), [](const auto& each) {
    const auto& [name, value] = each;
    return TensorInfo{name, value.dtype(), {value.shape().begin(), value.shape().end()}};
  });
}

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def("dtype", [](const TensorInfo& info) { return std::string(name_of(info.dtype)); })
      .def("shape", [](const TensorInfo& info) { return info.shape; });
  const auto read = [](const std::string& path, const SettingList& settings) {
    return read_program(path, parse(settings).reading);
  };
  module.def("read", read, WithoutGil());
  module.def("read_bytes", read_bytes);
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
      .def("defaults", [](const Program& program) { return to_arrays(program.defaults()); })
      .def("default_types", default_types)
      .def("output_names", &Program::output_names)
      .def("declared_outputs", [](const Program& program) { return program.metadata().outputs; })
      .def("infer_outputs", &Program::infer_outputs, WithoutGil())
      .def("metadata", metadata_of)
      .def("files",
           [](const Program& program) {
             return transformed(program.source().files, [](auto file) { return file.string(); });
           })
      .def("tune", tune_with)
      .def("explain", explain)
      .def("export", export_library);
}

}  // namespace cinter::python
