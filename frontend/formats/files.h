#pragma once

#include <filesystem>

#include "cinter/tensor.h"

namespace cinter::formats {

/// Throws `FileError`, without the path, if it cannot be read, is empty or is a Git LFS pointer.
std::string read_file(const std::filesystem::path& path);

/// Throws `FileError`, without the path, unless the file has these bytes.
std::string read_file(const std::filesystem::path& path, uintmax_t offset, uintmax_t length);

/// As `read_file`, for a model's own file, whose size has a limit.
std::string read_program_file(const std::filesystem::path& path);

/// Refuses the contents of a model's own file as `read_program_file` would.
void require_program(std::string_view bytes);

/// The weights that `model` calls `name`, in `folder`. Throws `FileError` if the name or a link
/// leads out of that folder, unless a link leads to the folder where `model` really lies, as in the
/// cache of a model hub.
std::filesystem::path weights_file(const std::filesystem::path& model,
                                   const std::filesystem::path& folder,
                                   const std::filesystem::path& name);

/// Sees all that `read_file` returns on this thread, while it lives. The cache's keys rest on this,
/// so a model's bytes must be read in no other way.
class ReadObserver {
 public:
  using Callback = std::function<void(const std::filesystem::path&, std::string_view bytes)>;

  explicit ReadObserver(Callback callback);
  ReadObserver(const ReadObserver&) = delete;
  ReadObserver& operator=(const ReadObserver&) = delete;
  ~ReadObserver();

 private:
  Callback outer_;
};

/// Writes all the files or, as far as the system allows, none.
void write_files(const std::vector<std::pair<std::filesystem::path, std::string>>& files);
/// The same for one file, whose bytes lie in pieces.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);

/// A tensor with a copy of `bytes`, whose length is checked before anything is allocated.
Tensor tensor_from_bytes(DType dtype, const std::vector<int64_t>& shape, std::string_view bytes);

}  // namespace cinter::formats
