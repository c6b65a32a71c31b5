#include "frontend/cache/store.h"

#include <sys/stat.h>

#include <charconv>
#include <cstdlib>
#include <fstream>

#include "backends/llvm/digest.h"
#include "frontend/formats/files.h"
#include "runtime/support.h"
#include "runtime/tensor/memory.h"

namespace cinter::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".variant";
constexpr uint32_t kDefaultMebibytes = 2048;
/// Each write looks at every file, so their number is bounded too.
constexpr size_t kMaxFiles = 2000;

struct File {
  fs::path path;
  fs::file_time_type used;
  uintmax_t bytes;
};

/// Entries and the drafts of entries, the one used last first. The folder may hold other files.
std::vector<File> files_in(const fs::path& folder, std::string_view prefix) {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    const std::string name = at->path().filename();
    const bool is_ours = name.find_first_not_of("0123456789abcdef") == backends::kDigestLength &&
                         name.find(kExtension) != std::string::npos;
    if (!is_ours || !name.starts_with(prefix)) continue;
    std::error_code gone;
    File file{at->path(), at->last_write_time(gone), at->file_size(gone)};
    if (!gone) files.push_back(std::move(file));
  }
  std::ranges::sort(files, std::greater(), &File::used);
  return files;
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The name is part of it, so that an entry under another's name counts as damaged.
std::string checksum(const std::string& name, std::span<const std::string_view> pieces) {
  return backends::digest(name + backends::digest(pieces));
}

}  // namespace

std::optional<Store> Store::from_environment() {
  uint32_t mebibytes = kDefaultMebibytes;
  const std::string_view limit = environment("CINTER_CACHE_MB");
  const char* const end = limit.data() + limit.size();
  const auto [next, problem] = std::from_chars(limit.data(), end, mebibytes);
  if (!limit.empty() && (problem != std::errc() || next != end))
    fail<InputError>("$CINTER_CACHE_MB is \"{}\", but must be a whole number of MiB", limit);
  if (mebibytes == 0) return std::nullopt;

  fs::path folder = environment("CINTER_CACHE_DIR");
  if (const fs::path base = environment("XDG_CACHE_HOME"); folder.empty() && base.is_absolute())
    folder = base / "cinter";
  if (const fs::path home = environment("HOME"); folder.empty() && home.is_absolute())
    folder = home / ".cache" / "cinter";
  std::error_code error;
  folder = fs::absolute(folder, error);
  if (error || folder.empty()) return std::nullopt;
  return Store(folder, uintmax_t{mebibytes} << 20);
}

fs::path Store::path_of(const std::string& name) const {
  return folder_ / (name + std::string(kExtension));
}

std::optional<Tensor> Store::read(const std::string& name) const {
  std::error_code error;
  const uintmax_t size = fs::file_size(path_of(name), error);
  if (error || size < backends::kDigestLength || size > max_bytes_) return std::nullopt;
  const auto length = static_cast<int64_t>(size - backends::kDigestLength);
  const auto memory = runtime::allocate_in_huge_pages(static_cast<int64_t>(size));
  auto* text = reinterpret_cast<char*>(memory.get());
  const std::string_view all(text, size), bytes(text, length);
  if (!std::ifstream(path_of(name), std::ios::binary).read(text, std::ssize(all)) ||
      !all.ends_with(checksum(name, {&bytes, 1}))) {
    return std::nullopt;
  }
  return Tensor::view(DType::u8, {length}, text, memory);
}

void Store::write(const std::string& name, std::vector<std::string_view> pieces) const {
  uintmax_t size = backends::kDigestLength;
  for (const std::string_view piece : pieces) size += piece.size();
  if (size > max_bytes_) return;
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);  // Entries hold code that will be run.
  const std::string sum = checksum(name, pieces);
  pieces.emplace_back(sum);
  try {
    formats::write_file(path_of(name), pieces);
  } catch (const FileError&) {
    return;
  }
  mark_used(name);
  evict();
}

void Store::mark_used(const std::string& name) const {
  std::error_code ignored;
  fs::last_write_time(path_of(name), fs::file_time_type::clock::now(), ignored);
}

std::vector<std::string> Store::list(std::string_view prefix) const {
  std::vector<std::string> names;
  for (const File& file : files_in(folder_, prefix)) {
    if (file.path.extension() == kExtension) names.push_back(file.path.stem());
  }
  return names;
}

void Store::evict() const {
  uintmax_t bytes = 0;
  size_t count = 0;
  for (const File& file : files_in(folder_, "")) {
    bytes += file.bytes;
    std::error_code ignored;
    if (++count > kMaxFiles || bytes > max_bytes_) fs::remove(file.path, ignored);
  }
}

}  // namespace cinter::cache
