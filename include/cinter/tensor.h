#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cinter/dtype.h"

namespace cinter {

/// A row-major array in memory. Copies share their elements; `clone` does not.
///
/// A tensor is ragged when it has offsets: sequence `i` is rows `offsets[i]` to `offsets[i + 1]`.
class Tensor {
 public:
  /// A float32 tensor of shape [0].
  Tensor() = default;

  /// Allocates zeros.
  Tensor(DType dtype, std::vector<int64_t> shape);

  /// Copies `values`, whose count must fit the shape.
  template <Arithmetic T>
  static Tensor from(std::vector<int64_t> shape, const std::vector<T>& values) {
    Tensor result(dtype_of<T>(), std::move(shape));
    result.require_size(static_cast<int64_t>(values.size()));
    std::copy(values.begin(), values.end(), result.values<T>().begin());
    return result;
  }

  /// A tensor of rank 0.
  static Tensor scalar(Scalar value);

  /// Wraps the caller's memory, which must be aligned to the element size. It must outlive the
  /// tensor, unless `owner` keeps it alive.
  static Tensor view(DType dtype, std::vector<int64_t> shape, void* data,
                     const std::shared_ptr<void>& owner = nullptr);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// The number of elements.
  int64_t size() const { return size_; }
  int64_t bytes() const { return size_ * size_of(dtype_); }

  void* data() { return data_.get(); }
  const void* data() const { return data_.get(); }

  /// The elements. Throws `InputError` unless `T` is the tensor's type.
  template <Arithmetic T>
  std::span<T> values() {
    require_dtype(dtype_of<T>());
    return {static_cast<T*>(data()), static_cast<size_t>(size_)};
  }
  template <Arithmetic T>
  std::span<const T> values() const {
    require_dtype(dtype_of<T>());
    return {static_cast<const T*>(data()), static_cast<size_t>(size_)};
  }

  /// The element at a row-major position.
  Scalar at(int64_t position) const;
  /// Converts `value` to the tensor's dtype and stores it.
  void set(int64_t position, Scalar value);

  /// Empty for a dense tensor.
  const std::vector<int64_t>& offsets() const { return offsets_; }
  /// Offsets start at 0, never decrease and end at the row count, or this throws `InputError`.
  Tensor& set_offsets(std::span<const int64_t> offsets);
  Tensor& set_offsets(std::initializer_list<int64_t> offsets) {
    return set_offsets(std::span(offsets.begin(), offsets.size()));
  }

  Tensor clone() const;
  Tensor cast(DType to) const;
  /// The same elements, shared, under another shape.
  Tensor reshaped(std::vector<int64_t> shape) const;

  /// Takes a new type and shape, with unspecified contents. The memory is kept if it is large
  /// enough and no other tensor shares it. A view always keeps its memory, or throws `InputError`.
  void resize(DType dtype, std::span<const int64_t> shape);

  /// A run that writes a view gives it the result's shape, if that fits its memory. With this, it
  /// throws `InputError` for any other shape than the present one, and leaves the elements alone.
  Tensor& fix_shape();
  bool has_fixed_shape() const { return has_fixed_shape_; }

  /// Such as "float32[2,3]".
  std::string str() const;

 private:
  void require_dtype(DType dtype) const;
  void require_size(int64_t size) const;

  DType dtype_ = DType::f32;
  bool is_view_ = false, has_fixed_shape_ = false;
  std::vector<int64_t> shape_ = {0};
  int64_t size_ = 0;
  int64_t capacity_ = 0;
  std::shared_ptr<std::byte> data_;
  std::vector<int64_t> offsets_;
};

/// Tensors by name.
using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace cinter
