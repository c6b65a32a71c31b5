#include <cctype>

#include "hlir/ops/linear.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

/// The labels of the dims that "..." stands for, aligned at the end.
constexpr std::string_view kUnnamed = "0123456789";

struct Labelled {
  Value value;
  std::string labels;
};

/// Replaces "..." by `count` labels.
std::string spell_out(std::string term, int64_t count) {
  const size_t dots = term.find("...");
  const std::string named = dots == std::string::npos ? term : std::string(term).erase(dots, 3);
  if (!std::ranges::all_of(named, [](unsigned char c) { return std::isalpha(c) != 0; }))
    fail<ShapeError>("\"{}\" is no term of an einsum", term);
  if (dots == std::string::npos) return term;
  if (count > std::ssize(kUnnamed)) fail<UnsupportedError>("\"...\" for {} dims", count);
  return term.replace(dots, 3, kUnnamed.substr(kUnnamed.size() - std::max<int64_t>(count, 0)));
}

std::vector<Labelled> label_operands(const std::string& terms, const Values& operands) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands))
    fail<ShapeError>("\"{}\" does not name {} operands", terms, operands.size());
  std::vector<Labelled> all;
  size_t start = 0;
  for (const Value& x : operands) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    all.push_back({x, spell_out(term, x.rank() + 3 - std::ssize(term))});
    if (std::ssize(all.back().labels) != x.rank())
      fail<ShapeError>("\"{}\" does not fit {}", term, x);
  }
  return all;
}

/// Each label of `labels` once, if `wanted` has it.
std::string among(const std::string& labels, const std::string& wanted) {
  std::string kept;
  for (const char label : labels) {
    if (contains(wanted, label) && !contains(kept, label)) kept += label;
  }
  return kept;
}

/// Takes diagonals, broadcasts, and sums over all labels but `kept`, which gives their order.
Labelled reduce_to(const Labelled& x, const std::string& kept, const std::map<char, Dim>& sizes) {
  const auto shape_of = [&](const std::string& labels) {
    return transformed(labels, [&](char label) { return sizes.at(label); });
  };
  const std::string order = among(kept + x.labels, x.labels);
  const Value view =
      reindex(broadcast_to(x.value, shape_of(x.labels)), shape_of(order), [&](const Indices& at) {
        return transformed(x.labels, [&](char label) { return at[order.find(label)]; });
      });
  const std::string left = among(kept, x.labels);
  const Ints axes = all_axes(view);
  return {reduce(Combine::sum, view, {axes.begin() + std::ssize(left), axes.end()}), left};
}

}  // namespace

Value einsum(const std::string& equation, const Values& operands) {
  std::string text = equation;
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<Labelled> factors = label_operands(text.substr(0, arrow), operands);
  std::map<char, Dim> sizes;
  std::string all;
  for (const auto& [x, labels] : factors) {
    if (x.dtype() != operands[0].dtype())
      fail<ShapeError>("dtypes differ: {} and {}", operands[0], x);
    all += labels;
    for (size_t d = 0; d < labels.size(); ++d) {
      Dim& size = sizes.emplace(labels[d], 1).first->second;
      size = broadcast_shapes({size}, {x.shape()[d]})[0];
    }
  }
  std::string result = among(std::string(kUnnamed), all);
  if (arrow != std::string::npos) {
    result = spell_out(text.substr(arrow + 2), std::ssize(result));
    if (among(result, all) != result) fail<ShapeError>("\"{}\" has an impossible result", equation);
  } else {
    for (const auto& [label, size] : sizes) {
      if (std::ranges::count(all, label) == 1 && !contains(result, label)) result += label;
    }
  }
  Labelled total = factors[0];
  for (size_t n = 1; n < factors.size(); ++n) {
    std::string later = result;
    for (size_t k = n + 1; k < factors.size(); ++k) later += factors[k].labels;
    const auto prepared = [&](const Labelled& x, const Labelled& other) {
      return reduce_to(x, among(x.labels, later + other.labels), sizes);
    };
    const Labelled a = prepared(total, factors[n]);
    const Labelled b = prepared(factors[n], total);
    total.labels = among(later, a.labels + b.labels);
    total.value = contract(a.value, a.labels, b.value, b.labels, total.labels);
  }
  return cast(reduce_to(total, result, sizes).value, operands[0].dtype());
}

}  // namespace cinter::hlir
