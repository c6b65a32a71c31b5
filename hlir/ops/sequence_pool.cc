#include "hlir/ops/sequence_pool.h"

#include "hlir/ops/indexing.h"

namespace cinter::hlir {
namespace {

class Pooler {
 public:
  explicit Pooler(const Value& x) : x_(x), sequences_(Sequences::of(x)) {
    // A row's sequence is the number of sequences that end at or before it.
    const Value ends = narrow(sequences_.offsets, 0, 1, sequences_.batch);
    const Value ending = put(zeros({sequences_.rows + 1}, DType::i64),
                             full({sequences_.batch}, int64_t{1}), ends, 0, Combine::sum);
    owners_ =
        running_total(Combine::sum, narrow(ending, 0, 0, sequences_.rows), 0, Direction::forward);
  }

  Value lengths() const {
    return reindex(sequences_.lengths(), with_rows(sequences_.batch),
                   [](const Indices& at) { return Indices{at[0]}; });
  }
  Value first() const { return rows_at(sequences_.starts()); }
  Value last() const { return rows_at(sequences_.starts() + sequences_.lengths() - 1); }
  Value largest() const { return put(first(), x_, owners_, 0, Combine::max); }

  /// Floats in float64, since each sum is one running total, which would stall in float32.
  Value total() const {
    const Value wide = is_float(x_.dtype()) ? cast(x_, DType::f64) : x_;
    return put(zeros(with_rows(sequences_.batch), wide.dtype()), wide, owners_, 0, Combine::sum);
  }

  Value row_of_largest() const {
    const Value wins = equal(x_, take(largest(), owners_, 0)) | not_equal(x_, x_);
    const Value row = iota(x_.shape());
    return put(full(with_rows(sequences_.batch), int64_t{INT64_MAX}), select(wins, row, INT64_MAX),
               owners_, 0, Combine::min);
  }

 private:
  Shape with_rows(const Dim& rows) const {
    Shape shape = x_.shape();
    shape[0] = rows;
    return shape;
  }

  /// Empty sequences read a spare row, because x may have none.
  Value rows_at(const Value& positions) const {
    return take(concat({x_, zeros(with_rows(1), x_.dtype())}, 0), maximum(positions, 0), 0);
  }

  Value x_;
  Sequences sequences_;
  Value owners_;
};

Value pooled(const Pooler& pooler, SequencePool type) {
  switch (type) {
    case SequencePool::average: return pooler.total() / cast(pooler.lengths(), DType::f64);
    case SequencePool::sqrt: return pooler.total() / sqrt(cast(pooler.lengths(), DType::f64));
    case SequencePool::sum: return pooler.total();
    case SequencePool::max: return pooler.largest();
    case SequencePool::first: return pooler.first();
    default: return pooler.last();
  }
}

}  // namespace

SequencePool sequence_pool_named(const std::string& name) {
  constexpr std::array kNames = {"AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    fail<ShapeError>("the pool type \"{}\" is none of {}", name, join(kNames));
  return static_cast<SequencePool>(found - kNames.begin());
}

Value sequence_pool(const Value& x, SequencePool type, double pad_value) {
  if (type == SequencePool::average || type == SequencePool::sqrt) require_float(x, "averaging");
  const Pooler pooler(x);
  return select(pooler.lengths() > 0, cast(pooled(pooler, type), x.dtype()), pad_value);
}

Value sequence_max_index(const Value& x) {
  const Pooler pooler(x);
  return cast(select(pooler.lengths() > 0, pooler.row_of_largest(), -1), DType::i32);
}

}  // namespace cinter::hlir
