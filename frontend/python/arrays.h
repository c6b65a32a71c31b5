// Between what Python's callers have and the tensors of the library.
#pragma once

#include "cinter/tensor.h"
#include "frontend/python/bindings.h"

namespace cinter::python {

/// Whatever NumPy or DLPack makes of `value`.
nb::object as_numpy(nb::handle value);

/// A contiguous, aligned array for a tensor of `dtype`, which is `value` itself if that will do.
/// Floats may change their width, and so may integers that fit. Anything else is an `InputError`.
nb::object convert(nb::handle value, DType dtype);

/// What a list of arrays is.
enum class Lists { ragged, stacked };

/// Shares the memory of `keeper`, which it sets to an array.
Tensor to_tensor(nb::handle value, DType dtype, Lists lists, nb::object& keeper);

/// A tensor of a fixed shape in the memory of an array that a run can write as it is.
Tensor to_buffer(nb::handle array);

/// An array that keeps the tensor's memory.
nb::object to_numpy(Tensor tensor);

/// A list of the sequences in `array`, or without offsets, the array.
nb::object split_at(nb::object array, const std::vector<int64_t>& offsets);

}  // namespace cinter::python
