#include "frontend/run/ties.h"

#include "runtime/support.h"

namespace cinter::frontend {

void refuse_name(const char* kind, const std::string& name, const std::vector<std::string>& known) {
  fail<InputError>("unknown {0} \"{1}\"; the model's {0}s are {2}", kind, name,
                   join(transformed(known, [](const auto& each) { return '"' + each + '"'; })));
}

std::vector<std::string> names_of(const std::vector<TensorInfo>& inputs) {
  return transformed(inputs, std::mem_fn(&TensorInfo::name));
}

Tensors initial_state(const std::vector<TensorInfo>& inputs, const Tensors& defaults,
                      const std::vector<std::string>& outputs, const Stream::Ties& ties,
                      const Tensors& initial) {
  const auto declared = [&](const std::string& name) {
    const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
    if (found == inputs.end()) refuse_name("input", name, names_of(inputs));
    return *found;
  };
  Tensors state;
  for (const auto& [output, input] : ties) {
    if (!contains(outputs, output)) refuse_name("output", output, outputs);
    if (state.contains(input)) fail<InputError>("two outputs are tied to input \"{}\"", input);
    if (defaults.contains(input)) {
      state[input] = defaults.at(input);
    } else {
      const auto [name, dtype, shape] = declared(input);
      state[name] = {dtype,
                     transformed(shape, [](const Dim& dim) { return dim.constant().value_or(1); })};
    }
  }
  for (const auto& [name, tensor] : initial) {
    if (!defaults.contains(name)) declared(name);
    state[name] = tensor.clone();
  }
  return state;
}

}  // namespace cinter::frontend
