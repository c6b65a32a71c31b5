#include "frontend/python/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <array>

#include "runtime/support.h"
#include "runtime/tensor/encoding.h"

namespace cinter::python {
namespace {

constexpr auto kNumpyTypes = std::to_array<std::pair<DType, int>>({{DType::f32, NPY_FLOAT32},
                                                                   {DType::i64, NPY_INT64},
                                                                   {DType::i32, NPY_INT32},
                                                                   {DType::boolean, NPY_BOOL},
                                                                   {DType::i8, NPY_INT8},
                                                                   {DType::i16, NPY_INT16},
                                                                   {DType::u8, NPY_UINT8},
                                                                   {DType::u16, NPY_UINT16},
                                                                   {DType::u32, NPY_UINT32},
                                                                   {DType::u64, NPY_UINT64},
                                                                   {DType::f16, NPY_FLOAT16},
                                                                   {DType::f64, NPY_FLOAT64}});

/// NumPy has no bfloat16 and no tiny types, so wider ones stand in for them.
DType in_numpy(DType dtype) {
  if (dtype != DType::bf16 && !is_tiny(dtype)) return dtype;
  return is_float(dtype) ? DType::f32 : is_signed_integer(dtype) ? DType::i8 : DType::u8;
}

int number_of(DType dtype) {
  return std::ranges::find(kNumpyTypes, in_numpy(dtype), &std::pair<DType, int>::first)->second;
}

PyArrayObject* raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

std::string text_of(nb::handle value) { return nb::str(value).c_str(); }

bool is_array(nb::handle value) {
  return PyArray_Check(value.ptr()) || nb::hasattr(value, "__dlpack__");
}

nb::object cast_to(nb::handle array, DType dtype) {
  return checked(
      PyArray_FromArray(raw(array), PyArray_DescrFromType(number_of(dtype)),
                        NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST | NPY_ARRAY_ENSUREARRAY));
}

/// The types of ml_dtypes, as those that stand in for them.
nb::object widened(nb::object array) {
  if (!PyArray_ISUSERDEF(raw(array))) return array;
  const std::string name = text_of(array.attr("dtype").attr("name"));
  return cast_to(array, name.starts_with("int")    ? DType::i8
                        : name.starts_with("uint") ? DType::u8
                                                   : DType::f32);
}

void require_in_range(nb::handle array, DType dtype) {
  const uint64_t ones = ~uint64_t{0} >> (64 - runtime::bits_in(dtype));
  const nb::int_ high(is_signed_integer(dtype) ? ones / 2 : ones);
  const nb::int_ low(is_signed_integer(dtype) ? -static_cast<int64_t>(ones / 2) - 1 : 0);
  for (const char* end : {"min", "max"}) {
    const nb::int_ extreme(array.attr(end)());
    if (extreme < low || extreme > high)
      fail<InputError>("it holds {}, which does not fit {}", text_of(extreme), dtype);
  }
}

Tensor view_of(nb::handle array, DType dtype) {
  const npy_intp* dims = PyArray_DIMS(raw(array));
  return Tensor::view(dtype, {dims, dims + PyArray_NDIM(raw(array))}, PyArray_DATA(raw(array)));
}

/// Joins the sequences, and returns their offsets.
std::vector<int64_t> concatenate(nb::handle sequences, DType dtype, nb::object& joined) {
  nb::list arrays;
  std::vector<Tensor> views;
  for (const nb::handle sequence : sequences) {
    const nb::object array = convert(sequence, dtype);
    arrays.append(array);
    views.push_back(view_of(array, in_numpy(dtype)));
  }
  std::vector<int64_t> offsets = {0};
  for (const Tensor& rows : views) {
    const auto inner = [](const Tensor& x) { return std::span(x.shape()).subspan(1); };
    if (rows.rank() == 0 || !std::ranges::equal(inner(rows), inner(views[0])))
      fail<InputError>("its sequences may differ only in their first dim, but are {}", join(views));
    offsets.push_back(offsets.back() + rows.shape()[0]);
  }
  joined = cast_to(checked(PyArray_Concatenate(arrays.ptr(), 0)), dtype);
  return offsets;
}

}  // namespace

nb::object as_numpy(nb::handle value) {
  if (!PyArray_Check(value.ptr()) && is_array(value))
    return nb::module_::import_("numpy").attr("from_dlpack")(value);
  return checked(PyArray_FromAny(value.ptr(), nullptr, 0, 0, NPY_ARRAY_ENSUREARRAY, nullptr));
}

nb::object convert(nb::handle value, DType dtype) {
  const bool may_not_fit = is_tiny(dtype) && is_integer(dtype);
  if (PyArray_Check(value.ptr()) && PyArray_TYPE(raw(value)) == number_of(dtype) && !may_not_fit)
    return PyArray_ISCARRAY_RO(raw(value)) ? nb::borrow(value) : cast_to(value, dtype);
  const nb::object array = widened(as_numpy(value));
  const bool is_empty = PyArray_SIZE(raw(array)) == 0, has_integers = PyArray_ISINTEGER(raw(array));
  const bool is_alike = is_float(dtype)     ? PyArray_ISFLOAT(raw(array))
                        : is_integer(dtype) ? has_integers
                                            : PyArray_ISBOOL(raw(array));
  const bool is_literal = !is_array(value) && (is_empty || (has_integers && is_float(dtype)));
  if (!is_alike && !is_literal)
    fail<InputError>("it is {}, not {}", text_of(array.attr("dtype")), dtype);
  if (is_integer(dtype) && !is_empty) require_in_range(array, dtype);
  return cast_to(array, dtype);
}

Tensor to_tensor(nb::handle value, DType dtype, Lists lists, nb::object& keeper) {
  const bool is_list = PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
  std::vector<int64_t> offsets;
  if (is_list && lists == Lists::ragged && std::any_of(value.begin(), value.end(), is_array)) {
    offsets = concatenate(value, dtype, keeper);
  } else {
    keeper = convert(value, dtype);
  }
  Tensor tensor = view_of(keeper, in_numpy(dtype));
  tensor.set_offsets(offsets);
  return tensor.dtype() == dtype ? std::move(tensor) : tensor.cast(dtype);
}

Tensor to_buffer(nb::handle array) {
  if (!PyArray_Check(array.ptr()) || !PyArray_ISCARRAY(raw(array)))
    throw InputError("it must be a NumPy array that is writable, contiguous and aligned");
  for (const auto& [dtype, number] : kNumpyTypes) {
    if (PyArray_EquivTypenums(number, PyArray_TYPE(raw(array))) != 0)
      return view_of(array, dtype).fix_shape();
  }
  fail<InputError>("no output is {}", text_of(array.attr("dtype")));
}

nb::object to_numpy(Tensor tensor) {
  const DType dtype = in_numpy(tensor.dtype());
  auto* kept = new Tensor(dtype == tensor.dtype() ? std::move(tensor) : tensor.cast(dtype));
  nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  nb::object array = checked(PyArray_SimpleNewFromData(kept->rank(), kept->shape().data(),
                                                       number_of(dtype), kept->data()));
  PyArray_SetBaseObject(raw(array), owner.release().ptr());
  return array;
}

nb::object split_at(nb::object array, const std::vector<int64_t>& offsets) {
  if (offsets.empty()) return array;
  nb::list sequences;
  for (size_t n = 1; n < offsets.size(); ++n)
    sequences.append(checked(PySequence_GetSlice(array.ptr(), offsets[n - 1], offsets[n])));
  return sequences;
}

void bind_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
  const nb::class_<Tensor> opaque_tensor(module, "Tensor");
  module.def("as_numpy", as_numpy, nb::arg().none());
  module.def(
      "convert",
      [](nb::handle value, const std::string& dtype) { return convert(value, parse_dtype(dtype)); },
      nb::arg().none(), nb::arg());
  const auto view = [](nb::handle array, const std::string& dtype) {
    nb::object keeper;
    Tensor tensor = to_tensor(array, parse_dtype(dtype), Lists::ragged, keeper);
    return keeper.is(array) ? tensor : tensor.clone();
  };
  module.def("tensor", view, nb::keep_alive<0, 1>());
}

}  // namespace cinter::python
