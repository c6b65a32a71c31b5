#include "frontend/formats/npy.h"

#include <charconv>
#include <cstring>
#include <set>

#include "frontend/formats/files.h"
#include "lang/index/tabulate.h"

namespace cinter::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string code_of(DType dtype) {
  if (is_tiny(dtype)) return std::string(name_of(dtype));
  const char kind = is_float(dtype)            ? 'f'
                    : is_signed_integer(dtype) ? 'i'
                    : is_integer(dtype)        ? 'u'
                                               : 'b';
  return fmt::format("{}{}", kind, size_of(dtype));
}

DType dtype_for(std::string_view code) {
  for (int n = 0; n <= static_cast<int>(DType::u2); ++n) {
    const auto dtype = static_cast<DType>(n);
    if (dtype != DType::bf16 && code_of(dtype) == code) return dtype;
  }
  fail<FileError>("its elements of type \"{}\" are not plain numbers{}", code,
                  code == "V2" ? "; save bfloat16 as float32"
                  : code == "V1" || code == "f1"
                      ? "; save floats of 8 bits or fewer as float32, and such integers as int8"
                      : "");
}

/// Reads the header, which is a Python dict literal with its keys in any order.
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    expect("{");
    std::set<std::string_view> keys;
    items_until("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      read_value(key);
      keys.insert(key);
    });
    for (const char* key : {"descr", "fortran_order", "shape"}) {
      if (!keys.contains(key)) fail<FileError>("its header lacks \"{}\"", key);
    }
  }

  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;

 private:
  void read_value(std::string_view key) {
    if (key == "descr") {
      if (accept("[")) throw FileError("its elements are records, not plain numbers");
      descr = quoted();
    } else if (key == "fortran_order") {
      fortran_order = accept("True");
      if (!fortran_order) expect("False");
    } else if (key == "shape") {
      expect("(");
      shape.clear();
      items_until(")", [&] { shape.push_back(integer()); });
    } else {
      fail<FileError>("its header has the unknown key \"{}\"", key);
    }
  }

  /// Commas stand between the items, and one may follow the last.
  void items_until(std::string_view end, const std::function<void()>& read_item) {
    while (!accept(end)) {
      read_item();
      if (!accept(",")) return expect(end);
    }
  }

  std::string_view quoted() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  int64_t integer() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) throw FileError("its shape holds something that is no size");
    rest_.remove_prefix(end - rest_.begin());
    accept("L");  // Python 2 wrote this after a long integer.
    return value;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail<FileError>("its header is damaged: {} is missing", token);
  }

  std::string_view rest_;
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
  if (bytes.starts_with("PK")) throw FileError("this is an .npz archive; save each array as .npy");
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

  const bool names_order = header.descr.find_first_of("<>|=") == 0;
  Tensor tensor =
      tensor_from_bytes(dtype_for(header.descr.substr(names_order ? 1 : 0)), header.shape, bytes);
  if (header.descr.starts_with('>')) {
    auto* data = static_cast<char*>(tensor.data());
    const int64_t width = size_of(tensor.dtype());
    for (int64_t at = 0; at < tensor.bytes(); at += width)
      std::reverse(data + at, data + at + width);
  }
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::bf16) return to_npy(tensor.cast(DType::f32));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  is_tiny(tensor.dtype())        ? ""
                  : size_of(tensor.dtype()) == 1 ? "|"
                                                 : "<",
                  code_of(tensor.dtype()), join(tensor.shape()), tensor.rank() == 1 ? "," : "");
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
