#include "backends/llvm/memory.h"

#include <llvm/Analysis/VectorUtils.h>

#include "lang/loops/loop_ir.h"

namespace cinter::backends {
namespace {

std::optional<int64_t> constant_stride(const Address& address) {
  const auto* known = llvm::dyn_cast_or_null<llvm::ConstantInt>(address.stride);
  return known != nullptr ? std::optional(known->getSExtValue()) : std::nullopt;
}

Value* pointers(Builder& b, const Address& address, int width) {
  if (address.stride == nullptr) return address.pointer;
  const auto stride = constant_stride(address);
  // 32-bit offsets let one instruction gather 16 floats.
  Value* offsets =
      stride && std::abs(*stride) < INT32_MAX / 64
          ? b.ramp(width, b.getInt32Ty(), *stride)
          : b.CreateMul(b.ramp(width, b.getInt64Ty()), b.spread(address.stride, width));
  return b.CreateGEP(b.memory_type(address.dtype), address.pointer, offsets);
}

Value* load_contiguous(Builder& b, DType dtype, Value* pointer, const ActiveLanes& lanes) {
  const llvm::Align align(1);  // The word of a dot instruction is aligned only as its terms.
  auto* type = llvm::FixedVectorType::get(b.memory_type(dtype), lanes.width);
  if (lanes.mask == nullptr) return b.CreateAlignedLoad(type, pointer, align);
  return b.CreateMaskedLoad(type, pointer, align, lanes.mask, llvm::Constant::getNullValue(type));
}

Value* load_shuffled(Builder& b, const Address& from, int stride, int width, int count) {
  const int span = (count - 1) * std::abs(stride) + 1;
  const int start = stride < 0 ? 1 - span : 0;
  const int wide = static_cast<int>(llvm::PowerOf2Ceil(std::max(span, width)));
  Value* stretch = load_contiguous(
      b, from.dtype, b.CreateGEP(b.memory_type(from.dtype), from.pointer, b.integer(start)),
      ActiveLanes::first(b, wide, b.integer(span)));
  std::vector<int> picks(width, -start);
  for (int lane = 0; lane < count; ++lane) picks[lane] += lane * stride;
  return b.CreateShuffleVector(stretch, picks);
}

Value* load_bits(Builder& b, const Address& from, const ActiveLanes& lanes) {
  llvm::Type* element = b.memory_type(from.dtype);
  const llvm::Align align(size_of(from.dtype));
  const auto stride = constant_stride(from);
  if (stride == 0) return b.CreateAlignedLoad(element, from.pointer, llvm::Align(1));
  if (stride == 1) return load_contiguous(b, from.dtype, from.pointer, lanes);
  if (stride && std::abs(*stride) <= lang::kMaxShuffledStride && lanes.count)
    return load_shuffled(b, from, static_cast<int>(*stride), lanes.width, *lanes.count);
  auto* type = llvm::FixedVectorType::get(element, lanes.width);
  return b.CreateMaskedGather(type, pointers(b, from, lanes.width), align, lanes.mask,
                              llvm::Constant::getNullValue(type));
}

void store_shuffled(Builder& b, Value* value, const Address& to, int stride, int count) {
  const int span = (count - 1) * std::abs(stride) + 1;
  const int start = stride < 0 ? 1 - span : 0;
  std::vector<int> picks(llvm::PowerOf2Ceil(std::max(span, 2)), llvm::PoisonMaskElem);
  std::vector<llvm::Constant*> mask(picks.size(), b.getFalse());
  for (int lane = 0; lane < count; ++lane) {
    picks[lane * stride - start] = lane;
    mask[lane * stride - start] = b.getTrue();
  }
  b.CreateMaskedStore(b.CreateShuffleVector(value, picks),
                      b.CreateGEP(b.memory_type(to.dtype), to.pointer, b.integer(start)),
                      llvm::Align(size_of(to.dtype)), llvm::ConstantVector::get(mask));
}

Value* from_memory(Builder& b, Value* bits, DType dtype) {
  return dtype == DType::boolean ? b.CreateIsNotNull(bits) : bits;
}

}  // namespace

ActiveLanes ActiveLanes::first(Builder& b, int width, Value* count) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(count);
  if (known != nullptr && known->getSExtValue() >= width) return {width, width, nullptr};
  Value* limit = b.spread(b.CreateTrunc(count, b.getInt32Ty()), width);
  return {width, known != nullptr ? std::optional<int>(known->getSExtValue()) : std::nullopt,
          b.CreateICmpSLT(b.ramp(width, b.getInt32Ty()), limit)};
}

Value* load(Builder& b, const Address& from, const ActiveLanes& lanes) {
  return from_memory(b, load_bits(b, from, lanes), from.dtype);
}

IrValues load_transposed(Builder& b, const Address& from, const ActiveLanes& lanes) {
  constexpr int kTiers = lang::kTransposedTiers;
  llvm::Type* element = b.memory_type(from.dtype);
  // Each vector takes every fourth lane, which leaves one 4 x 4 block in each group of four.
  IrValues vectors;
  for (int first = 0; first < kTiers; ++first) {
    IrValues pieces;
    for (int lane = first; lane < lanes.width; lane += kTiers) {
      Value* offset = b.CreateMul(from.stride, b.integer(lane < lanes.count ? lane : 0));
      pieces.push_back(load_contiguous(b, from.dtype, b.CreateGEP(element, from.pointer, offset),
                                       {kTiers, kTiers}));
    }
    vectors.push_back(pieces.size() > 1 ? llvm::concatenateVectors(b, pieces) : pieces[0]);
  }
  const auto zip = [&](Value* x, Value* y, int half) {
    std::vector<int> picks(lanes.width);
    for (int n = 0; n < lanes.width; ++n)
      picks[n] = n / 4 * 4 + half * 2 + n % 4 / 2 + n % 2 * lanes.width;
    return b.CreateShuffleVector(x, y, picks);
  };
  for (int round = 0; round < 2; ++round) {
    vectors = {zip(vectors[0], vectors[2], 0), zip(vectors[0], vectors[2], 1),
               zip(vectors[1], vectors[3], 0), zip(vectors[1], vectors[3], 1)};
  }
  return transformed(vectors, [&](Value* bits) { return from_memory(b, bits, from.dtype); });
}

void store(Builder& b, Value* value, const Address& to, const ActiveLanes& lanes) {
  const llvm::Align align(size_of(to.dtype));
  if (to.dtype == DType::boolean)
    value = b.CreateZExt(value, Builder::shaped_like(value, b.getInt8Ty()));
  value = b.spread(value, lanes.width);
  if (const int64_t stride = constant_stride(to).value_or(0); lanes.width > 1 && stride != 1) {
    // Before AVX-512, masked stores are slower than a scatter on many CPUs.
    if (stride != 0 && std::abs(stride) <= lang::kMaxShuffledStride && lanes.count &&
        b.target().has(runtime::kAvx512)) {
      return store_shuffled(b, value, to, static_cast<int>(stride), *lanes.count);
    }
    b.CreateMaskedScatter(value, pointers(b, to, lanes.width), align, lanes.mask);
  } else if (lanes.mask != nullptr) {
    b.CreateMaskedStore(value, to.pointer, align, lanes.mask);
  } else {
    b.CreateAlignedStore(value, to.pointer, align);
  }
}

void prefetch(Builder& b, Value* pointer) {
  // For reading, into every level, as data.
  b.CreateIntrinsic(Intrinsic::prefetch, {b.getPtrTy()},
                    {pointer, b.getInt32(0), b.getInt32(3), b.getInt32(1)});
}

}  // namespace cinter::backends
