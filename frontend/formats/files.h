#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "cinter/tensor.h"

namespace cinter::formats {

/// Throws `FileError`, without the path, if it cannot be read, is empty or is a Git LFS pointer.
std::string read_file(const std::filesystem::path& path);

/// Writes all the files or, as far as the system allows, none.
void write_files(const std::vector<std::pair<std::filesystem::path, std::string>>& files);

/// A tensor with a copy of `bytes`, whose length is checked before anything is allocated.
Tensor tensor_from_bytes(DType dtype, const std::vector<int64_t>& shape, std::string_view bytes);

}  // namespace cinter::formats
