// The module cinter._core. A run is native from the caller's arrays to the results. For all else,
// the package's Python converts arguments and has the types.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "frontend/compile/settings.h"

namespace cinter::python {

namespace nb = nanobind;

using SettingList = std::vector<std::pair<std::string, std::string>>;
frontend::Settings parse(const SettingList& list);

/// For text that may quote a file, which need not hold UTF-8.
nb::object decoded(std::string_view text);

void bind_arrays(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_running(nb::module_& module);
void bind_builder(nb::module_& module);

}  // namespace cinter::python
