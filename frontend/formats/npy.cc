#include "frontend/formats/npy.h"

#include <charconv>
#include <cstring>

#include "frontend/formats/files.h"
#include "lang/tabulate.h"

namespace cinter::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string code_of(DType dtype) {
  const char kind = is_float(dtype)            ? 'f'
                    : is_signed_integer(dtype) ? 'i'
                    : is_integer(dtype)        ? 'u'
                                               : 'b';
  return fmt::format("{}{}", kind, size_of(dtype));
}

DType dtype_for(std::string_view code) {
  for (int n = 0; n <= static_cast<int>(DType::f64); ++n) {
    const auto dtype = static_cast<DType>(n);
    if (dtype != DType::bf16 && code_of(dtype) == code) return dtype;
  }
  fail<FileError>("its elements of type \"{}\" are not plain numbers{}", code,
                  code == "V2" ? "; save bfloat16 as float32" : "");
}

/// The header is a Python dict literal, with its keys in any order.
class Header {
 public:
  explicit Header(std::string_view text) : text_(text) {}

  std::string_view descr() const {
    const std::string_view value = value_of("descr");
    const size_t end = value.find(value[0], 1);
    if ((value[0] != '\'' && value[0] != '"') || end == std::string_view::npos || end < 3) {
      throw FileError("its elements are not plain numbers");
    }
    return value.substr(1, end - 1);
  }

  bool fortran_order() const { return value_of("fortran_order").starts_with("True"); }

  std::vector<int64_t> shape() const {
    std::string_view rest = value_of("shape");
    if (rest[0] != '(' || rest.find(')') == std::string_view::npos)
      throw FileError("its shape is not a tuple");
    std::vector<int64_t> dims;
    for (rest.remove_prefix(1);;) {
      rest.remove_prefix(rest.find_first_not_of(" ,L"));
      if (rest[0] == ')') return dims;
      const auto [end, error] = std::from_chars(rest.begin(), rest.end(), dims.emplace_back());
      if (error != std::errc()) throw FileError("its shape holds something that is no size");
      rest.remove_prefix(end - rest.begin());
    }
  }

 private:
  std::string_view value_of(std::string_view key) const {
    const size_t start = text_.find_first_not_of(": ", text_.find(':', text_.find(key)));
    if (start == std::string_view::npos) fail<FileError>("its header lacks \"{}\"", key);
    return text_.substr(start);
  }

  std::string_view text_;
};

Tensor from_fortran_order(const Tensor& stored) {
  lang::Grid grid;
  Index position;
  int64_t stride = 1;
  for (const int64_t dim : stored.shape()) {
    const Index axis = lang::variable("i", dim);
    grid.add_axis(axis, dim);
    position = position + axis * stride;
    stride *= dim;
  }
  Tensor result(stored.dtype(), stored.shape());
  lang::move_elements(stored, grid.tabulate(position), result, {});
  return result;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw FileError("this is not a .npy file");
  const auto take = [&](size_t count) {
    if (bytes.size() < count) throw FileError("the file is truncated within its header");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const int version = static_cast<unsigned char>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) fail<FileError>(".npy version {} is unknown", version);
  uint32_t length = 0;
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const Header header(take(length));

  const std::string_view descr = header.descr();
  Tensor tensor = tensor_from_bytes(
      dtype_for(descr.substr(contains(std::string_view("<>|="), descr[0]) ? 1 : 0)), header.shape(),
      bytes);
  if (descr[0] == '>') {
    auto* data = static_cast<char*>(tensor.data());
    const int64_t width = size_of(tensor.dtype());
    for (int64_t at = 0; at < tensor.bytes(); at += width)
      std::reverse(data + at, data + at + width);
  }
  return header.fortran_order() ? from_fortran_order(tensor) : tensor;
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::bf16) return to_npy(tensor.cast(DType::f32));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : '<', code_of(tensor.dtype()),
                  join(tensor.shape()), tensor.rank() == 1 ? "," : "");
  constexpr int64_t kPrefix = kMagic.size() + 4;
  header.resize(round_up(kPrefix + std::ssize(header) + 1, 64) - kPrefix - 1, ' ');
  header += '\n';
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  bytes += header;
  std::copy_n(static_cast<const char*>(tensor.data()), tensor.bytes(), std::back_inserter(bytes));
  return bytes;
}

}  // namespace cinter::formats
