#include "frontend/python/interface.h"

#include <nanobind/stl/string_view.h>

#include "frontend/run/ties.h"
#include "runtime/support.h"

namespace cinter::python {
namespace {

nb::dict as_dict(nb::handle mapping) {
  if (PyDict_CheckExact(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!nb::hasattr(mapping, "keys"))
    throw nb::type_error("tensors must be given as a mapping from their names");
  return nb::borrow<nb::dict>(nb::handle(&PyDict_Type)(mapping));
}

std::string name_in(nb::handle key) {
  std::string_view name;
  return nb::try_cast(key, name) ? std::string(name) : nb::repr(key).c_str();
}

/// Says which tensor it was that `convert` refused.
template <class Convert>
Tensor as_tensor(const char* kind, const std::string& name, Convert convert) {
  try {
    return convert();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    fail<InputError>("{} \"{}\": {}", kind, name, nb::str(error.value()).c_str());
  } catch (const Error& error) {
    fail<InputError>("{} \"{}\": {}", kind, name, error.what());
  }
}

}  // namespace

Interface::Interface(const Program& program, const Stream::Ties& ties, Lists lists)
    : lists_(lists), input_names_(frontend::names_of(program.inputs())) {
  for (const TensorInfo& input : program.inputs()) dtypes_[input.name] = input.dtype;
  for (const auto& [name, value] : program.defaults()) dtypes_[name] = value.dtype();
  for (const std::string& name : program.output_names()) {
    if (ties.contains(name)) continue;
    output_names_.push_back(name);
    output_keys_.emplace_back(name.data(), name.size());
  }
}

Borrowed Interface::inputs(nb::handle mapping) const {
  const nb::dict given = as_dict(mapping);
  Borrowed result;
  result.arrays.reserve(given.size());
  for (const auto [key, each] : given) {
    const auto known = dtypes_.find(name_in(key));
    if (known == dtypes_.end()) frontend::refuse_name("input", name_in(key), input_names_);
    const nb::object value = nb::borrow(each);
    const auto convert = [&] {
      return to_tensor(value, known->second, lists_, result.arrays.emplace_back());
    };
    result.tensors.emplace(known->first, as_tensor("input", known->first, convert));
  }
  return result;
}

Borrowed Interface::buffers(nb::handle out) const {
  Borrowed result;
  result.arrays.resize(output_names_.size());
  const nb::dict given = as_dict(out);
  for (const auto [key, each] : given) {
    const auto known = std::ranges::find(output_names_, name_in(key));
    if (known == output_names_.end()) frontend::refuse_name("output", name_in(key), output_names_);
    const nb::object& array = result.arrays[known - output_names_.begin()] = nb::borrow(each);
    result.tensors.emplace(*known, as_tensor("output", *known, [&] { return to_buffer(array); }));
  }
  return result;
}

nb::dict Interface::outputs(Borrowed results) const {
  nb::dict arrays;
  for (size_t n = 0; n < output_names_.size(); ++n) {
    Tensor& tensor = results.tensors.at(output_names_[n]);
    const std::vector<int64_t> offsets = tensor.offsets();
    const bool is_callers = !results.arrays.empty() && results.arrays[n].is_valid();
    arrays[output_keys_[n]] =
        split_at(is_callers ? results.arrays[n] : to_numpy(std::move(tensor)), offsets);
  }
  return arrays;
}

nb::dict to_arrays(const Tensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors)
    arrays[nb::str(name.data(), name.size())] =
        split_at(to_numpy(tensor.clone()), tensor.offsets());
  return arrays;
}

}  // namespace cinter::python
