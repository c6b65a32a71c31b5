#include <minizip/unzip.h>

#include <array>

#include "frontend/formats/npy.h"
#include "runtime/support.h"

namespace cinter::formats {
namespace {

void require_intact(bool is_intact) {
  if (!is_intact) throw FileError("the archive is damaged");
}

/// Piece by piece, since the size that an archive states may be a lie.
std::string current_contents(unzFile archive) {
  require_intact(unzOpenCurrentFile(archive) == UNZ_OK);
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  while (const int count = unzReadCurrentFile(archive, piece.data(), piece.size())) {
    require_intact(count > 0);
    bytes.append(piece.data(), count);
  }
  require_intact(unzCloseCurrentFile(archive) == UNZ_OK);
  return bytes;
}

}  // namespace

Tensors read_npz(const std::filesystem::path& path) {
  const std::unique_ptr<void, decltype(&unzClose)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) throw FileError("it cannot be read as an .npz archive of arrays");
  Tensors arrays;
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    std::string name(UINT16_MAX, 0);
    unz_file_info64 info{};
    require_intact(status == UNZ_OK &&
                   unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(), nullptr,
                                           0, nullptr, 0) == UNZ_OK);
    name.resize(info.size_filename);
    if (name.ends_with(".npy")) name.resize(name.rfind('.'));
    try {
      arrays[name] = parse_npy(current_contents(archive.get()));
    } catch (const Error&) {
      rethrow_in(fmt::format("array \"{}\"", name));
    }
  }
  return arrays;
}

}  // namespace cinter::formats
