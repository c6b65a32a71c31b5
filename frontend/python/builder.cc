#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>

#include <array>

#include "cinter/net_builder.h"
#include "frontend/python/bindings.h"

namespace cinter::python {
namespace {

using Ints = NetBuilder::Ints;
using Outputs = std::vector<std::pair<std::string, Value>>;
using StatesAndOutputs = std::pair<Values, Values>;

StatesAndOutputs scan(NetBuilder& builder, const Values& inputs, const Values& initial_states,
                      const nb::callable& step, bool reverse) {
  const auto body = [&](const Values& rows, const Values& states) {
    auto [next, outputs] = nb::cast<StatesAndOutputs>(step(Values(rows), Values(states)));
    return NetBuilder::StepResults{std::move(next), std::move(outputs)};
  };
  auto [states, outputs] = builder.scan(inputs, initial_states, body, reverse);
  return {std::move(states), std::move(outputs)};
}

/// Python gets copies of the states, since it may keep them.
Values while_loop(NetBuilder& builder, const std::function<Values(Values)>& cond,
                  const std::function<Values(Values)>& body, const Values& loop_vars) {
  return builder.while_loop([&](const Values& states) { return cond(states).at(0); }, body,
                            loop_vars);
}

Activation make_activation(const std::string& name, const std::vector<double>& parameters) {
  Activation result = Activation::named(name);
  const std::array fields = {&result.alpha, &result.beta, &result.gamma};
  for (size_t n = 0; n < parameters.size(); ++n) *fields.at(n) = parameters[n];
  return result;
}

void bind_attributes(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (int n = 0; n <= static_cast<int>(DType::u2); ++n)
    dtypes.value(std::string(name_of(static_cast<DType>(n))).c_str(), static_cast<DType>(n));
  module.def("dtype", [](const std::string& name) { return parse_dtype(name); });
  module.def("is_dtype", [](const std::string& name) { return find_dtype(name).has_value(); });
  nb::class_<Dim>(module, "Dim")
      .def(nb::init<int64_t>())
      .def(nb::init<const std::string&>())
      .def("constant", &Dim::constant)
      .def("__str__", &Dim::str);
  nb::class_<Scalar>(module, "Scalar")
      .def(nb::init<bool>())
      .def(nb::init<int64_t>())
      .def(nb::init<uint64_t>())
      .def(nb::init<double>());
  const nb::class_<Activation> opaque_activation(module, "Activation");
  module.def("activation", make_activation);
  nb::class_<GruOptions>(module, "GruOptions").def(nb::init<bool, bool, Activation, Activation>());
}

}  // namespace

void bind_builder(nb::module_& module) {
  bind_attributes(module);
  nb::class_<Value>(module, "Value")
      .def(nb::init<>())
      .def("dtype", [](const Value& value) { return std::string(name_of(value.dtype())); })
      .def("shape", [](const Value& value) { return value.shape(); })
      .def("__str__", &Value::str);
  nb::class_<NetBuilder> builder(module, "NetBuilder");
  builder.def(nb::init<std::string>()).def("scan", scan);
  builder.def(
      "build",
      [](const NetBuilder& self, const std::optional<Outputs>& outputs) {
        return outputs ? self.build(*outputs) : self.build();
      },
      nb::arg("outputs").none());
  builder.def("cond", &NetBuilder::cond).def("while_loop", while_loop);
#define CINTER_OPERATOR(name, Result, ...) \
  builder.def(#name, static_cast<Result (NetBuilder::*)(__VA_ARGS__)>(&NetBuilder::name));
#include "operators.inc"
}

}  // namespace cinter::python
