// NumPy's file format, versions 1 to 3.
#pragma once

#include "cinter/tensor.h"

namespace cinter::formats {

/// Takes either byte order, and C or Fortran order. Throws `FileError`.
Tensor parse_npy(std::string_view bytes);

/// The format has no bf16, so that is written as float32.
std::string to_npy(const Tensor& tensor);

}  // namespace cinter::formats
