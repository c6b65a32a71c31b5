// The module cinter._core. It is thin: the package's Python converts arguments and has the types.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace cinter::python {

namespace nb = nanobind;

void bind_builder(nb::module_& module);

}  // namespace cinter::python
