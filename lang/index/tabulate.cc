#include "lang/index/tabulate.h"

#include <cstring>

#include "runtime/tensor/memory.h"

namespace cinter::lang {
namespace {

struct Step {
  int64_t extent, from, to;
};

template <class Word>
void move_box(const Word* in, Word* out, std::span<const Step> steps) {
  const auto [extent, from, to] = steps[0];
  if (steps.size() > 1) {
    for (int64_t n = 0; n < extent; ++n) move_box(in + n * from, out + n * to, steps.subspan(1));
  } else if (from == 1 && to == 1) {
    std::memcpy(out, in, extent * sizeof(Word));
  } else {
    for (int64_t n = 0; n < extent; ++n) std::memcpy(out + n * to, in + n * from, sizeof(Word));
  }
}

void require_inside(const Tensor& tensor, int64_t start, std::span<const Step> steps,
                    int64_t Step::* stride) {
  int64_t low = start, high = start;
  for (const Step& step : steps)
    (step.*stride < 0 ? low : high) += (step.extent - 1) * step.*stride;
  CINTER_ASSERT(low >= 0 && high < tensor.size());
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

std::pair<std::vector<int64_t>, std::vector<Term>> Grid::split(const Index& index) const {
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
  return {std::move(strides), std::move(others)};
}

void Grid::move(const Tensor& source, const Index& from, Tensor& target, const Index& to) const {
  if (contains(extents_, 0)) return;
  const auto [reads, other_reads] = split(from);
  const auto [writes, other_writes] = split(to);
  if (!other_reads.empty() || !other_writes.empty())
    return move_elements(source, tabulate(from), target, tabulate(to));
  CINTER_ASSERT(source.dtype() == target.dtype());
  std::vector<Step> steps = {{1, 0, 0}};
  for (size_t d = 0; d < extents_.size(); ++d) {
    if (extents_[d] > 1) steps.push_back({extents_[d], reads[d], writes[d]});
  }
  require_inside(source, offset_of(from), steps, &Step::from);
  require_inside(target, offset_of(to), steps, &Step::to);
  runtime::with_word(size_of(source.dtype()), [&]<class Word>(Word) {
    move_box(static_cast<const Word*>(source.data()) + offset_of(from),
             static_cast<Word*>(target.data()) + offset_of(to), steps);
  });
}

std::vector<int64_t> Grid::tabulate(const Index& index) const {
  const auto [strides, others] = split(index);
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
  runtime::with_word(size_of(source.dtype()), [&]<class Word>(Word) {
    const auto* in = static_cast<const Word*>(source.data());
    auto* out = static_cast<Word*>(target.data());
    for (int64_t n = 0; n < std::max(std::ssize(from), std::ssize(to)); ++n) {
      const int64_t read = from.empty() ? n : from[n];
      const int64_t write = to.empty() ? n : to[n];
      CINTER_ASSERT(read >= 0 && read < source.size() && write >= 0 && write < target.size());
      std::memcpy(out + write, in + read, sizeof(Word));
    }
  });
}

}  // namespace cinter::lang
