#include "frontend/formats/files.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "frontend/formats/limits.h"
#include "runtime/tensor/memory.h"

namespace cinter::formats {

namespace fs = std::filesystem;

namespace {

thread_local ReadObserver::Callback observer;

uintmax_t size_of_file(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) fail<FileError>("cannot read it: {}", error.message());
  return size;
}

constexpr std::string_view kLfsPointer = "version https://git-lfs";

void refuse_lfs_pointer(std::string_view start) {
  if (start.starts_with(kLfsPointer))
    throw FileError("this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`");
}

std::string start_of(std::ifstream& stream) {
  std::string start(kLfsPointer.size(), '\0');
  stream.read(start.data(), std::ssize(start));
  stream.clear();
  return start;
}

void require_program_size(uintmax_t size) {
  if (size > kMaxProgramBytes)
    throw FileError("it is over the limit of 2 GiB; save its weights in a file of their own");
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

struct File {
  fs::path path;
  std::vector<std::string_view> pieces;
};

void write_all(const std::vector<File>& files) {
  std::vector<std::pair<fs::path, fs::path>> renames;
  const auto give_up = [&](const fs::path& path, const std::string& reason) {
    std::error_code ignored;
    for (const auto& [draft, target] : renames) fs::remove(draft, ignored);
    fail<FileError>("{}: cannot write it: {}", path.string(), reason);
  };
  for (const auto& [path, pieces] : files) {
    std::error_code error;
    // A device or a pipe cannot be replaced by a rename, and a link should not be.
    const bool exists = fs::exists(path, error);
    fs::path draft = path;
    if (!exists || fs::is_regular_file(path, error)) {
      const fs::path target = exists ? fs::canonical(path, error) : path;
      draft = fmt::format("{}.{}.{}.partial", target.string(), syscall(SYS_gettid), renames.size());
      renames.emplace_back(draft, target);
    }
    std::ofstream stream(draft, std::ios::binary);
    for (const std::string_view piece : pieces) stream.write(piece.data(), std::ssize(piece));
    stream.close();
    if (!stream) give_up(path, std::generic_category().message(errno));
  }
  for (const auto& [draft, target] : renames) {
    std::error_code error;
    fs::rename(draft, target, error);
    if (error) give_up(target, error.message());
  }
}

}  // namespace

ReadObserver::ReadObserver(Callback callback)
    : outer_(std::exchange(observer, std::move(callback))) {}
ReadObserver::~ReadObserver() { observer = std::move(outer_); }

std::string read_file(const fs::path& path, uintmax_t offset, uintmax_t length) {
  const uintmax_t size = size_of_file(path);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail<FileError>("cannot read it: {}", std::generic_category().message(errno));
  refuse_lfs_pointer(start_of(stream));
  if (offset > size || length > size - offset)
    fail<FileError>("the file is truncated: it has {} bytes", size);
  std::string bytes;
  try {
    bytes.resize(length);
  } catch (const std::exception&) {
    fail<FileError>("its {} bytes do not fit in memory", length);
  }
  if (!stream.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes))) {
    fail<FileError>("cannot read it: {}",
                    stream.eof() ? "it ends early" : std::generic_category().message(errno));
  }
  if (observer) observer(path, bytes);
  return bytes;
}

std::string read_file(const fs::path& path) {
  const uintmax_t size = size_of_file(path);
  if (size == 0) throw FileError("the file is empty");
  return read_file(path, 0, size);
}

std::string read_program_file(const fs::path& path) {
  require_program_size(size_of_file(path));
  return read_file(path);
}

void require_program(std::string_view bytes) {
  if (bytes.empty()) throw FileError("it is empty");
  require_program_size(bytes.size());
  refuse_lfs_pointer(bytes);
}

fs::path weights_file(const fs::path& model, const fs::path& folder, const fs::path& name) {
  const fs::path inner = name.lexically_normal();
  if (inner.empty() || contains(inner.native(), '\0')) throw FileError("this is no file's name");
  if (inner.is_absolute() || *inner.begin() == "..")
    throw FileError("it is outside the model's folder");
  std::error_code error;
  const fs::path real = fs::canonical(folder / inner, error);
  if (error) fail<FileError>("cannot read it: {}", error.message());
  if (!lies_within(real, fs::canonical(fs::path(".") / folder)) &&
      real.parent_path() != fs::canonical(model).parent_path()) {
    fail<FileError>("it is a link to {}, outside the model's folder", real.string());
  }
  return folder / inner;
}

void write_files(const std::vector<std::pair<fs::path, std::string>>& files) {
  write_all(transformed(files, [](const auto& file) { return File{file.first, {file.second}}; }));
}

void write_file(const fs::path& path, const std::vector<std::string_view>& pieces) {
  write_all({{path, pieces}});
}

Tensor tensor_from_bytes(DType dtype, const std::vector<int64_t>& shape, std::string_view bytes) {
  const int64_t needed = runtime::checked_size(dtype, shape) * size_of(dtype);
  if (std::ssize(bytes) != needed) {
    fail<FileError>("{}[{}] needs {} bytes of data, but there are {}{}", dtype, join(shape, ","),
                    needed, bytes.size(),
                    std::ssize(bytes) < needed ? "; the file may be truncated" : "");
  }
  Tensor tensor;
  tensor.resize(dtype, shape);
  std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
  if (dtype == DType::boolean) {
    std::ranges::transform(bytes, static_cast<bool*>(tensor.data()),
                           [](char byte) { return byte != 0; });
  }
  return tensor;
}

}  // namespace cinter::formats
