#include "hlir/ops/ngrams.h"

#include <bit>

#include "hlir/ops/indexing.h"

namespace cinter::hlir {

Value count_ngrams(const Value& counts, const Value& tokens, const Ngrams& ngrams,
                   int64_t most_skipped) {
  const int64_t count = std::ssize(ngrams), length = std::ssize(ngrams.begin()->first);
  const Dim& width = tokens.dim(1);
  // A candidate for each row, spacing and start.
  const Shape shape = {tokens.dim(0), length == 1 ? Dim(1) : min(width, most_skipped) + 1, width};
  const auto place = [](const Indices& at, int64_t n) { return at[2] + n * (at[1] + 1); };
  const auto table = [&](const auto& field) {
    return constant(Tensor::from({count}, transformed(ngrams, field)));
  };
  Values own, known;
  for (int64_t n = 0; n < length; ++n) {
    own.push_back(reindex(cast(tokens, DType::i64), shape, [&](const Indices& at) {
      return Indices{at[0], min(place(at, n), width - 1)};
    }));
    known.push_back(table([&](const auto& entry) { return entry.first[n]; }));
  }

  // A binary search for the last n-gram that is not above the candidate.
  Value found = zeros(shape, DType::i64);
  for (uint64_t step = std::bit_floor<uint64_t>(count - 1); step > 0; step /= 2) {
    const Value tried = minimum(found + step, count - 1);
    Value fits = full(shape, true);
    for (int64_t n = length; n-- > 0;) {
      const Value token = take(known[n], tried, 0);
      fits = (token < own[n]) | (equal(token, own[n]) & fits);
    }
    found = select(fits, tried, found);
  }
  Value matches = iota(shape, [&](const Indices& at) { return width - place(at, length - 1); }) > 0;
  for (int64_t n = 0; n < length; ++n) matches = matches & equal(take(known[n], found, 0), own[n]);
  const Value columns = take(table([](const auto& entry) { return entry.second; }), found, 0);
  return put_along(counts, flatten_at(cast(matches, DType::f32), 1), flatten_at(columns, 1), 1,
                   Combine::sum);
}

}  // namespace cinter::hlir
