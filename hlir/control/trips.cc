#include <cmath>

#include "hlir/control/counted.h"
#include "hlir/tracing/known_values.h"

namespace cinter::hlir {
namespace {

/// Reads a condition as numbers that must all be positive.
class Margins {
 public:
  explicit Margins(const Body* body = nullptr) : body_(body) {}

  /// Returns whether it is of that form.
  bool add(const Value& condition, bool negated = false) {
    if (!condition) return true;
    const Value& x = behind_views(condition);
    if (element_count(x) != 1 || x.dtype() != DType::boolean) return false;
    if (const auto known = uniform_value(x)) {
      all.emplace_back((known->integer() != 0) != negated ? 1 : 0);
      return true;
    }
    if (is_map(x, ScalarOp::bit_not)) return add(operand(x, 0), !negated);
    if (is_map(x, negated ? ScalarOp::bit_or : ScalarOp::bit_and))
      return add(operand(x, 0), negated) && add(operand(x, 1), negated);
    if (!is_map(x, ScalarOp::lt) && !is_map(x, ScalarOp::le)) return false;
    const auto a = whole(operand(x, 0)), b = whole(operand(x, 1));
    if (!a || !b) return false;
    const Index margin = *b - *a + (is_map(x, ScalarOp::le) ? 1 : 0);
    all.push_back(negated ? 1 - margin : margin);
    return true;
  }

  Indices all;
  /// The integers that were compared as floats, which is the same only while they are small.
  Indices as_floats;

 private:
  std::optional<Index> whole(const Value& operand_of_test) {
    const Value& source = behind_views(operand_of_test);
    const Value& x = element_count(source) == 1 ? source : operand_of_test;
    if (const auto known = uniform_value(x)) {
      const double number = std::clamp<double>(known->real(), -kEndless, kEndless);
      return number == std::floor(number) ? std::optional<Index>(std::llround(number))
                                          : std::nullopt;
    }
    if (!is_float(x.dtype())) {
      if (const auto elements = symbolic_elements(x)) return elements->at(0);
      const bool stays = body_ == nullptr || body_->is_outer(x);
      return stays ? std::optional(computed_indices(x)[0]) : std::nullopt;
    }
    if (!is_map(x, ScalarOp::cast) || is_half(x.dtype()) || !is_integer(operand(x, 0).dtype()))
      return std::nullopt;
    auto integer = whole(operand(x, 0));
    if (integer) as_floats.push_back(*integer);
    return integer;
  }

  const Body* body_;
};

/// Exporters give a limit such as 2^31 - 1 where there is none, and it should not stay in shapes.
Index fewer(const Index& a, const Index& b) {
  for (const auto& [count, limit] : {std::pair(a, b), std::pair(b, a)}) {
    if (limit.constant() >= INT32_MAX && !lang::is_computed(count) && decide_at_most(count, limit))
      return count;
  }
  return min(a, b);
}

bool is_exact_in_float32(const Index& integer) {
  const Index size = max(integer, -integer);
  return !lang::is_computed(size) && decide_at_most(size, (1 << 24) - 1);
}

}  // namespace

std::optional<Dim> count_trips(const Value& entry, const std::function<Index()>& enters,
                               const Value& condition, const Body& body, const Dim& counter,
                               const std::optional<Dim>& most) {
  Margins margins(&body), at_entry;
  if (!margins.add(condition)) return std::nullopt;
  const bool is_entry_read = at_entry.add(entry);
  std::optional<Index> trips = most;
  for (const Index& margin : margins.all) {
    if (margin.constant() > 0) continue;
    const auto [slope, rest] = lang::factor_out(margin, lang::atom_of(counter));
    if (slope.constant().value_or(0) >= 0 || lang::mentions_since(rest, counter))
      return std::nullopt;
    // The first iteration runs whatever this test says, unless the entry makes it too.
    const Index before = rest - slope;
    const Index count = lang::ceil_div(before, -slope);
    const Index own = std::erase(at_entry.all, before) > 0 ? named_size(count) : max(count, 1);
    trips = trips ? fewer(*trips, own) : own;
  }
  if (!trips) return std::nullopt;
  for (const Index& integer : margins.as_floats) {
    const auto at = [&](const Index& step) {
      return lang::Substitution().bind(counter, step)(integer);
    };
    if (lang::mentions(integer, counter) &&
        !(is_exact_in_float32(at(0)) && is_exact_in_float32(at(*trips))))
      return std::nullopt;
  }
  const auto is_positive = [](const Index& margin) { return lang::provably_less(0, margin); };
  if (is_entry_read && std::ranges::all_of(at_entry.all, is_positive)) return trips;
  return named_size(*trips * enters());
}

}  // namespace cinter::hlir
