#include "lang/index/tabulate.h"

#include <cstring>

namespace cinter::lang {
namespace {

template <size_t kBytes>
void move_words(const Tensor& source, std::span<const int64_t> from, Tensor& target,
                std::span<const int64_t> to) {
  const auto* in = static_cast<const std::byte*>(source.data());
  auto* out = static_cast<std::byte*>(target.data());
  const auto count = static_cast<int64_t>(std::max(from.size(), to.size()));
  for (int64_t n = 0; n < count; ++n) {
    const int64_t read = from.empty() ? n : from[n];
    const int64_t write = to.empty() ? n : to[n];
    CINTER_ASSERT(read >= 0 && read < source.size() && write >= 0 && write < target.size());
    std::memcpy(out + write * kBytes, in + read * kBytes, kBytes);
  }
}

}  // namespace

void Grid::add_axis(const Index& symbol, int64_t extent) {
  symbols_.push_back(symbol);
  extents_.push_back(extent);
}

void Grid::add_table(const Index& symbol, std::vector<int64_t> values) {
  tables_[id_of(symbol)] = std::move(values);
}

std::vector<int64_t> Grid::linear(int64_t offset, std::span<const int64_t> strides) const {
  int64_t size = 1;
  for (const int64_t extent : extents_) size *= extent;
  std::vector<int64_t> values(size, offset);
  // From the last dim outward, each dim repeats the block so far with a shift.
  int64_t block = 1;
  for (size_t d = extents_.size(); d-- > 0 && size > 0; block *= extents_[d]) {
    for (int64_t n = block; n < block * extents_[d]; ++n)
      values[n] = values[n - block] + strides[d];
  }
  return values;
}

std::vector<int64_t> Grid::tabulate(const Atom& atom) const {
  if (atom->kind == AtomNode::Kind::symbol) {
    if (const auto table = tables_.find(atom->id); table != tables_.end()) return table->second;
    CINTER_ASSERT(contains(symbols_, index_of(atom)));
    return tabulate(index_of(atom));
  }
  CINTER_ASSERT(atom->kind != AtomNode::Kind::data);
  std::vector<int64_t> a = tabulate(atom->a);
  const std::vector<int64_t> b = tabulate(atom->b);
  for (size_t n = 0; n < a.size(); ++n) {
    if (atom->kind == AtomNode::Kind::quotient) {
      const int64_t divisor = std::max<int64_t>(b[n], 1);
      a[n] = a[n] / divisor - (a[n] % divisor < 0 ? 1 : 0);
    } else {
      a[n] = atom->kind == AtomNode::Kind::min ? std::min(a[n], b[n]) : std::max(a[n], b[n]);
    }
  }
  return a;
}

std::vector<int64_t> Grid::tabulate(const Index& index) const {
  std::vector<int64_t> strides(extents_.size());
  std::vector<Term> others;
  for (const Term& term : terms_of(index)) {
    const auto axis = std::ranges::find(symbols_, index_of(Term{1, term.factors}));
    if (axis == symbols_.end()) {
      others.push_back(term);
    } else {
      strides[axis - symbols_.begin()] = term.coefficient;
    }
  }
  std::vector<int64_t> sum = linear(offset_of(index), strides);
  for (const Term& term : others) {
    const auto factors =
        transformed(term.factors, [&](const Atom& atom) { return tabulate(atom); });
    for (size_t n = 0; n < sum.size(); ++n) {
      int64_t value = term.coefficient;
      for (const auto& factor : factors) value *= factor[n];
      sum[n] += value;
    }
  }
  return sum;
}

void move_elements(const Tensor& source, std::span<const int64_t> from, Tensor& target,
                   std::span<const int64_t> to) {
  CINTER_ASSERT(source.dtype() == target.dtype());
  switch (size_of(source.dtype())) {
    case 1: return move_words<1>(source, from, target, to);
    case 2: return move_words<2>(source, from, target, to);
    case 4: return move_words<4>(source, from, target, to);
    default: return move_words<8>(source, from, target, to);
  }
}

}  // namespace cinter::lang
