
#include <cstring>

#include "runtime/support.h"
#include "runtime/tensor/encoding.h"
#include "runtime/tensor/memory.h"

namespace cinter {
namespace {

/// Calls `function` with a zero of the C++ type that stores `dtype`.
template <class Function>
auto with_storage_type(DType dtype, Function function) {
  switch (dtype) {
    case DType::i8: return function(int8_t{});
    case DType::i16: return function(int16_t{});
    case DType::i32: return function(int32_t{});
    case DType::i64: return function(int64_t{});
    case DType::u32: return function(uint32_t{});
    case DType::u64: return function(uint64_t{});
    case DType::f32: return function(float{});
    case DType::f64: return function(double{});
    default: return size_of(dtype) == 1 ? function(uint8_t{}) : function(uint16_t{});
  }
}

void require_position(const Tensor& tensor, int64_t position) {
  if (position < 0 || position >= tensor.size()) {
    fail<InputError>("position {} is outside {}", position, tensor);
  }
}

}  // namespace

Tensor::Tensor(DType dtype, std::vector<int64_t> shape) {
  resize(dtype, shape);
  std::memset(data(), 0, bytes());
}

Tensor Tensor::scalar(Scalar value) {
  Tensor result(value.dtype(), {});
  result.set(0, value);
  return result;
}

Tensor Tensor::view(DType dtype, std::vector<int64_t> shape, void* data,
                    const std::shared_ptr<void>& owner) {
  Tensor result;
  result.dtype_ = dtype;
  result.size_ = runtime::checked_size(dtype, shape);
  result.shape_ = std::move(shape);
  result.capacity_ = result.bytes();
  result.is_view_ = true;
  result.data_ = {owner, static_cast<std::byte*>(data)};
  if (data == nullptr && result.size_ > 0) fail<InputError>("{} has no data", result);
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
    fail<InputError>("the data of {} is not aligned to its element size", result);
  }
  return result;
}

Scalar Tensor::at(int64_t position) const {
  require_position(*this, position);
  const Scalar stored = with_storage_type(
      dtype_, [&]<class T>(T) { return Scalar(static_cast<const T*>(data())[position]); });
  if (!runtime::is_encoded(dtype_)) return stored.cast(dtype_);
  return Scalar(runtime::decode(stored.integer(), dtype_)).cast(dtype_);
}

void Tensor::set(int64_t position, Scalar value) {
  require_position(*this, position);
  value = runtime::is_encoded(dtype_) ? runtime::encode(value, dtype_) : value.cast(dtype_);
  with_storage_type(dtype_, [&]<class T>(T) {
    static_cast<T*>(data())[position] = std::is_floating_point_v<T>
                                            ? static_cast<T>(value.real())
                                            : static_cast<T>(value.integer());
  });
}

Tensor& Tensor::set_offsets(std::span<const int64_t> offsets) {
  if (!offsets.empty()) {
    const auto refuse = [&](std::string_view reason) {
      fail<InputError>("offsets [{}] of {} {}", join(offsets, ","), *this, reason);
    };
    if (shape_.empty()) refuse("need a tensor that has rows");
    if (offsets.size() < 2) refuse("must have at least two entries");
    if (offsets.front() != 0) refuse("must start at 0");
    if (!std::ranges::is_sorted(offsets)) refuse("must not decrease");
    if (offsets.back() != shape_[0]) refuse(fmt::format("must end at the row count {}", shape_[0]));
  }
  if (offsets.data() != offsets_.data()) offsets_.assign(offsets.begin(), offsets.end());
  return *this;
}

Tensor Tensor::clone() const {
  Tensor result;
  result.resize(dtype_, shape_);
  std::copy_n(data_.get(), bytes(), result.data_.get());
  result.offsets_ = offsets_;
  return result;
}

Tensor Tensor::cast(DType to) const {
  if (to == dtype_) return *this;
  Tensor result;
  result.resize(to, shape_);
  for (int64_t i = 0; i < size_; ++i) result.set(i, at(i));
  result.offsets_ = offsets_;
  return result;
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  require_size(runtime::checked_size(dtype_, shape));
  Tensor result = *this;
  if (shape.empty() || shape_.empty() || shape[0] != shape_[0]) result.offsets_.clear();
  result.shape_ = std::move(shape);
  return result;
}

void Tensor::resize(DType dtype, std::span<const int64_t> shape) {
  const int64_t size = runtime::checked_size(dtype, shape);
  const int64_t needed = size * size_of(dtype);
  if (has_fixed_shape_ && (dtype != dtype_ || !std::ranges::equal(shape, shape_)))
    fail<InputError>("it is {}[{}], but the caller's buffer is {}", dtype, join(shape, ","), *this);
  if (is_view_) {
    if (dtype != dtype_ || needed > capacity_) {
      fail<InputError>("the caller's buffer of {} cannot hold {}[{}]", *this, dtype,
                       join(shape, ","));
    }
  } else if (needed > capacity_ || data_.use_count() != 1) {
    data_ = runtime::allocate(needed);
    capacity_ = needed;
  }
  dtype_ = dtype;
  size_ = size;
  if (!std::ranges::equal(shape, shape_)) shape_.assign(shape.begin(), shape.end());
  offsets_.clear();
}

Tensor& Tensor::fix_shape() {
  has_fixed_shape_ = true;
  return *this;
}

std::string Tensor::str() const { return fmt::format("{}[{}]", dtype_, join(shape_, ",")); }

void Tensor::require_dtype(DType dtype) const {
  if (dtype != dtype_) fail<InputError>("{} cannot be read as {}", *this, dtype);
}

void Tensor::require_size(int64_t size) const {
  if (size != size_) fail<ShapeError>("{} holds {} elements, not {}", *this, size_, size);
}

}  // namespace cinter
