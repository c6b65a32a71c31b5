// Steps that run along sequences, which are ragged, padded or all of one length.
#include "hlir/ops/batcher.h"
#include "hlir/ops/decoding.h"
#include "hlir/ops/gru.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/ops/normalization.h"
#include "hlir/ops/recurrent.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/scan.h"
#include "hlir/ops/sequence_pool.h"
#include "hlir/ops/slicing.h"
#include "hlir/ops/stacked_rnn.h"
#include "tests/support/random/step.h"

namespace cinter::test {
namespace {

using namespace hlir;

/// The interpreter takes one row at a time.
constexpr int64_t kMaxRows = 140;

/// Makes x [rows, width], or [steps, batch, width], and returns the width.
int64_t as_sequences(Step& s, int rank) {
  s.set_rank(rank);
  const int64_t width = s.width();
  s.largest(flatten_at(s.x, rank - 1).dim(0), kMaxRows);
  return width;
}

int64_t hidden_size(Step& s) { return std::min<int64_t>(s.size(), 64); }

/// Small enough that the recurrence forgets its rounding errors.
Value recurrent_weight(Step& s, const Ints& shape, int64_t hidden) {
  return s.weight(shape, 6 * hidden);
}

Value optional_state(Step& s, const Shape& shape) {
  return s.coin() ? Value() : tanh(s.filling(shape));
}

Value optional_lengths(Step& s) {
  return s.coin() ? Value() : s.positions(s.x.dim(0) + 1, {s.x.dim(1)});
}

std::vector<Direction> directions(Step& s) {
  std::vector<Direction> drawn = {s.up_to(Direction::reverse)};
  if (s.coin()) drawn.push_back(s.up_to(Direction::reverse));
  return drawn;
}

GruOptions gru_options(Step& s) {
  return {s.coin(), s.coin(), s.one_in(4) ? Activation::hard_sigmoid() : Activation::sigmoid(),
          s.one_in(4) ? Activation::relu6(1) : Activation::tanh()};
}

/// One direction, fused already or as one of the patterns that the passes fuse.
Value gru_over(Step& s, const Value& x, int64_t hidden, const GruOptions& options) {
  const int64_t width = s.largest(x.dim(1));
  const Value input = s.weight({width, 3 * hidden}, width);
  const Value recurrent = recurrent_weight(s, {hidden, 3 * hidden}, hidden);
  const Value bias = s.optional_weight({1, 3 * hidden});
  const Value initial = optional_state(s, {Sequences::of(x).batch, hidden});
  if (s.one_in(3)) return fusion_gru(x, input, recurrent, bias, initial, options);
  Value projected = matmul(x, input);
  if (s.coin()) projected = s.exposed(projected) + s.weight({3 * hidden});
  if (s.one_in(8)) projected = activate(projected, Activation::relu());
  return gru(s.exposed(projected), recurrent, bias, initial, options);
}

Value bidirectional_grus(Step& s) {
  as_sequences(s, 2);
  Value x = s.x;
  for (int64_t layers = 1 + s.below(2); layers > 0; --layers) {
    const int64_t hidden = hidden_size(s);
    GruOptions options = gru_options(s);
    options.is_reverse = s.one_in(10);
    const Value first = s.exposed(gru_over(s, x, hidden, options));
    if (s.one_in(10)) options = gru_options(s);
    options.is_reverse = !options.is_reverse;
    x = s.exposed(concat({first, gru_over(s, x, s.one_in(10) ? hidden + 1 : hidden, options)}, 1));
  }
  return x;
}

Value stacked_grus(Step& s) {
  int64_t width = as_sequences(s, 2);
  Values input, recurrent, biases;
  for (int64_t layers = 1 + s.below(2); layers > 0; --layers) {
    const int64_t hidden = hidden_size(s);
    for (int direction = 0; direction < 2; ++direction) {
      input.push_back(s.weight({width, 3 * hidden}, width));
      recurrent.push_back(recurrent_weight(s, {hidden, 3 * hidden}, hidden));
      biases.push_back(s.weight({1, 3 * hidden}));
    }
    width = 2 * hidden;
  }
  return multi_gru(s.x, input, recurrent, s.coin() ? biases : Values{}, s.coin());
}

/// Runs a recurrence over x, as ragged rows or as a padded batch, and returns some of its results.
Value over_sequences(Step& s, int row_rank,
                     StepResults (*run)(Step&, const Sequences&, const Value& rows)) {
  const bool is_padded = s.coin();
  const int leading = is_padded ? 2 : 1;
  s.set_rank(leading + row_rank);
  if (row_rank == 1) s.width();
  s.largest(flatten_at(s.x, leading).dim(0), kMaxRows);
  std::optional<Packing> packing;
  if (is_padded) packing.emplace(s.x.dim(0), s.x.dim(1), optional_lengths(s));
  auto [results, outputs] =
      packing ? run(s, packing->sequences(), packing->pack(s.x)) : run(s, Sequences::of(s.x), s.x);
  for (const Value& rows : outputs) results.push_back(packing ? packing->unpack(rows) : rows);
  return s.some_of(results);
}

StepResults standard_cell(Step& s, const Sequences& sequences, const Value& x) {
  const std::vector<Direction> ways = directions(s);
  const int64_t count = std::ssize(ways), width = s.width(), hidden = hidden_size(s);
  const int64_t gates = s.any_of({1, 3, 4});
  const CellWeights weights{s.weight({count, width, gates * hidden}, width),
                            recurrent_weight(s, {count, hidden, gates * hidden}, hidden),
                            s.optional_weight({count, gates * hidden})};
  const Values initial = {optional_state(s, {sequences.batch, count, hidden})};
  if (gates == 1) return recur(PlainCell{weights}, sequences, ways, x, initial);
  if (gates == 4) {
    const Value peepholes = s.coin() ? s.weight({count, 3 * hidden}, 25) : Value();
    return recur(LstmCell{weights, peepholes, s.coin()}, sequences, ways, x);
  }
  const bool after = s.coin();
  return recur(
      GruCell{weights, after, after ? s.optional_weight({count, hidden}) : Value(), s.coin()},
      sequences, ways, x, initial);
}

/// Three states of different widths and dtypes, which feed each other or just change places.
StepResults own_cell(Step& s, const Sequences& sequences, const Value& x) {
  const int64_t width = s.width(), hidden = hidden_size(s);
  const Value input = s.weight({width, hidden}, width), bias = s.weight({hidden});
  const Value recurrent = recurrent_weight(s, {hidden, hidden}, hidden);
  const Shape shape = {sequences.batch, hidden};
  const Values initial = {s.filling(shape), s.filling(shape), s.positions(9, {sequences.batch, 1})};
  const auto step = [&](const StepInputs& given) {
    const Value &h = given.states[0], &other = given.states[1], &count = given.states[2];
    const Value projected = matmul(given.inputs[0], input) + bias;
    const Value mixed = s.any_of({matmul(h, recurrent), reverse(other, {1}) * 0.5, softmax(h, {1}),
                                  mean(other, {1}, true) * 0.5, cast(count & 1, h.dtype())});
    const Value next = tanh(projected + mixed);
    const Value turned = concat({slice(other, {{1, 1, INT64_MAX}}), slice(next, {{1, 0, 1}})}, 1);
    const Values floats = {next, h, other, turned, maximum(other, next), tanh(projected)};
    const auto any_float = [&] { return floats[s.below(std::ssize(floats))]; };
    StepResults results{{next, any_float(), s.any_of({count, count + given.number, count * 3 + 1})},
                        {}};
    if (s.one_in(4)) std::swap(results.states[0], results.states[1]);
    for (int64_t n = s.below(3); n > 0; --n)
      results.outputs.push_back(
          s.any_of({any_float(), any_float(), count, given.inputs[0], mixed}));
    return results;
  };
  return scan(sequences, {s.up_to(Direction::reverse)}, {x}, initial, step);
}

/// A wide state of [heads, channels, depth] whose channels never meet, unless it is a near miss.
StepResults wide_cell(Step& s, const Sequences& sequences, const Value& x) {
  const int64_t width = s.width(), channels = s.any_of({32, 40, 64, 70, 131});
  const int64_t heads = s.any_of({1, 1, 2}), depth = s.any_of({1, 2, 3}), all = heads * channels;
  const auto shaped = [&](const Value& rows) {
    return reshape(rows, {rows.dim(0), heads, channels, 1});
  };
  const Value input = s.weight({width, 2 * all}, width), shared = s.weight({width, depth}, width);
  const Value rates = s.weight({channels, depth}),
              mixer = recurrent_weight(s, {depth, depth}, depth);
  const auto terms = [&](const Value& rows) -> Values {
    const Values both = split(matmul(rows, input), 1, 2);
    const Value common = reshape(matmul(rows, shared), {rows.dim(0), 1, 1, depth});
    return {sigmoid(shaped(both[0]) * rates), tanh(shaped(both[1])) * common, common};
  };
  const bool is_expanded = s.coin();
  const auto step = [&](const StepInputs& given) {
    const Values in = is_expanded ? given.inputs : terms(given.inputs[0]);
    const Value &h = given.states[0], &other = given.states[1];
    const Value kept = s.any_of({h, h, h, matmul(h, mixer), reverse(h, {3}), reverse(h, {2}),
                                 concat({narrow(h, 3, 1, depth - 1), narrow(other, 3, 0, 1)}, 3)});
    const Value next = in[0] * kept * 0.9 + in[1] * 0.3;
    StepResults results{
        {next, s.any_of({h, next, other, other * 0.5 + mean(next, {3}, true) * 0.5})}, {}};
    if (s.one_in(4)) std::swap(results.states[0], results.states[1]);
    for (int64_t n = s.below(3); n > 0; --n) {
      results.outputs.push_back(s.any_of({mean(next * in[2], {3}), mean(next * in[2], {3}), next, h,
                                          next + cast(given.number & 1, h.dtype()), in[0]}));
    }
    return results;
  };
  const Shape shape = {sequences.batch, heads, channels, depth};
  return scan(sequences, {s.up_to(Direction::reverse)}, is_expanded ? terms(x) : Values{x},
              {tanh(s.filling(shape)), zeros(shape, x.dtype())}, step);
}

/// Steps of any other kinds, applied to each row, as the body of an ONNX Scan is.
StepResults cell_of_any_kinds(Step& s, const Sequences& sequences, const Value& x) {
  Shape shape = x.shape();
  shape[0] = sequences.batch;
  const auto each = [&](const Values& row) {
    Pool pool{{{row[0], false}, {row[1], false}, {row[0] * 0.5 + row[1] * 0.5, false}},
              s.pool.largest,
              s.pool.weights,
              false,
              s.pool.bounds};
    Values results = {pool.items.back().value};
    for (int64_t n = 1 + s.below(3); n > 0;) {
      // All rows must share their sizes and their trips.
      const Kind& kind = fixed_kinds()[s.below(std::ssize(fixed_kinds()))];
      if ((kind.takes & kReals) == 0 || (kind.takes & kExact) != 0) continue;
      Step inner{s.random, pool, kind.takes};
      inner.choose_operand();
      const Value y = kind.make(inner);
      inner.largest(element_count(y), 2000);
      pool.items.push_back({y, false});
      if (--n == 0 || s.coin()) results.push_back(y);
      // So little of it that the recurrence stays stable.
      if (type_of(y) == type_of(row[0]) && s.coin()) results[0] = results[0] + tanh(y) * 0.02;
    }
    s.pool.weights = pool.weights;
    if (pool.can_unroll) s.pool.can_unroll = pool.can_unroll;
    return results;
  };
  const auto step = [&](const StepInputs& given) {
    const Values next = for_each_row({given.states[0], given.inputs[0]}, each);
    return StepResults{{next[0]}, {next.begin() + 1, next.end()}};
  };
  return scan(sequences, {s.up_to(Direction::reverse)}, {x}, {s.filling(shape)}, step);
}

Value stacked_layers(Step& s) {
  int64_t width = as_sequences(s, 3);
  const StackedRnn op{s.up_to(StackedRnn::Mode::relu), 1 + s.below(2), s.coin()};
  const int64_t ways = op.bidirectional ? 2 : 1, hidden = hidden_size(s);
  const bool is_lstm = op.mode == StackedRnn::Mode::lstm;
  const int64_t rows = hidden * (is_lstm ? 4 : op.mode == StackedRnn::Mode::gru ? 3 : 1);
  Values weights, biases, initial;
  for (int64_t cell = 0; cell < op.layers * ways; ++cell) {
    if (cell == ways) width = ways * hidden;
    append(weights,
           Values{s.weight({rows, width}, width), recurrent_weight(s, {rows, hidden}, 3 * hidden)});
    append(biases, Values{s.weight({rows}, 4), s.weight({rows}, 4)});
  }
  if (s.coin()) append(weights, biases);
  if (s.coin()) initial.assign(is_lstm ? 2 : 1, s.filling({op.layers * ways, s.x.dim(1), hidden}));
  return s.some_of(stacked_rnn(op, s.x, initial, weights, optional_lengths(s)));
}

Value accumulated(Step& s) {
  const int64_t axis = s.axis();
  s.largest(s.x.dim(axis), kMaxRows);
  const Combine combine = s.any_of({Combine::sum, Combine::sum, Combine::product});
  const Value x = combine == Combine::product && is_float(s.x.dtype()) ? clamp(s.x, -1, 1) : s.x;
  const Value y = running_total(combine, x, axis, s.up_to(Direction::reverse), s.coin());
  return combine == Combine::sum ? s.damped(y, x.dim(axis)) : y;
}

/// Only sums and maxima decide the path, in one order, so it is exact.
Value decoded(Step& s) {
  const bool is_padded = s.coin();
  const int64_t tags = as_sequences(s, is_padded ? 3 : 2);
  s.largest(tags, 33);
  const Value lengths = is_padded ? s.positions(s.x.dim(1) + 1, {s.x.dim(0)}) : Value();
  if (is_padded && s.coin()) {
    const BestPath best = viterbi_decode(s.x, s.weight({tags, tags}), lengths, s.coin());
    s.more.push_back(best.scores * (1.0 / 64));
    return best.tags;
  }
  const Value labels = s.coin() ? s.positions(tags, pick(s.x, -1, 0).shape()) : Value();
  return crf_decoding(s.x, s.weight({tags + 2, tags}), labels, lengths);
}

}  // namespace

std::vector<Kind> sequence_kinds() {
  using enum Effect;
  return {
      {"gru", kReals, rounds,
       [](Step& s) {
         as_sequences(s, 2);
         return gru_over(s, s.x, hidden_size(s), gru_options(s));
       }},
      {"bidirectional_grus", kReals, rounds, bidirectional_grus},
      {"multi_gru", kReals, rounds, stacked_grus},
      {"cell", kReals, rounds, [](Step& s) { return over_sequences(s, 1, standard_cell); }},
      {"scan", kReals, rounds, [](Step& s) { return over_sequences(s, 1, own_cell); }},
      {"wide_scan", kReals, rounds, [](Step& s) { return over_sequences(s, 1, wide_cell); }},
      {"scan_of_any_kinds", kReals, rounds,
       [](Step& s) { return over_sequences(s, s.any_of({1, 1, 2, 3}), cell_of_any_kinds); }},
      {"rnn", kReals, rounds, stacked_layers},
      {"running_total", kNumbers, rounds, accumulated},
      {"sequence_pool", kNumbers, rounds,
       [](Step& s) {
         s.largest(s.x.dim(0), kMaxRows);
         return s.damped(sequence_pool(s.x, s.up_to(SequencePool::last), 1), 4);
       }},
      {"sequence_max_index", kNumbers | kExact, keeps,
       [](Step& s) {
         s.largest(s.x.dim(0), kMaxRows);
         return sequence_max_index(s.x);
       }},
      {"decode", kFloats | kExact, keeps, decoded},
  };
}

}  // namespace cinter::test
