// NumPy's file format, versions 1 to 3.
#pragma once

#include <filesystem>

#include "cinter/tensor.h"

namespace cinter::formats {

/// Takes either byte order, and C or Fortran order. Throws `FileError`.
Tensor parse_npy(std::string_view bytes);

/// The arrays of an archive, compressed or not. Throws `FileError`, without the path.
Tensors read_npz(const std::filesystem::path& path);

/// The format has no bf16, so that is written as float32. A tiny type goes by its name, which NumPy
/// knows once `ml_dtypes` is imported.
std::string to_npy(const Tensor& tensor);

}  // namespace cinter::formats
