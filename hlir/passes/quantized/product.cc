#include "hlir/passes/quantized/product.h"

#include <numeric>
#include <set>
#include <utility>

#include "hlir/ops/indexing.h"
#include "hlir/ops/quantization.h"
#include "hlir/ops/reduction.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::hlir {
namespace {

/// Sums are padded to whole groups of this many terms, which suits every instruction.
constexpr int64_t kGroup = 4;
constexpr int64_t kFewestColumns = 3;

Shape first_dims(const Value& x, size_t count) {
  return {x.shape().begin(), x.shape().begin() + static_cast<ptrdiff_t>(count)};
}

/// Drops the dims along which `x` only repeats itself, if the other operand has them.
void drop_broadcasts(Value& x, std::string& labels, const std::string& others,
                     const std::string& result) {
  for (int d = x.rank(); d-- > 0 && as<Reindex>(x) != nullptr;) {
    const Index along = coordinates(x.shape())[d];
    if (along == 0 || lang::mentions(as<Reindex>(x)->map.indices, along) ||
        !contains(others, labels[d]) || !contains(result, labels[d]))
      continue;
    x = pick(x, d, 0);
    labels.erase(d, 1);
  }
}

/// A parameter over the first `kept` dims, if it is the same along the others.
Value for_each_sum(const Value& parameter, size_t kept) {
  const Indices at = coordinates(parameter.shape());
  const auto* view = as<Reindex>(parameter);
  for (const Index& term : std::span(at).subspan(kept)) {
    if (term != 0 && (view == nullptr || lang::mentions(view->map.indices, term))) return {};
  }
  return reindex(parameter, first_dims(parameter, kept), [&](Indices where) {
    where.resize(at.size(), 0);
    return where;
  });
}

/// `function` of each stored element, so that a window's elements are not converted for each tap.
Value where_stored(const Value& x, const std::function<Value(const Value&)>& function) {
  return under_views(x, [&](const Value& source) {
    const auto* scatter = as<Scatter>(source);
    if (scatter == nullptr || scatter->combine || source.node()->operands.size() != 2)
      return function(source);
    return make(*scatter, {where_stored(operand(source, 0), function),
                           where_stored(operand(source, 1), function)});
  });
}

/// With its last dim in whole groups. If it is not, the summed dims become one, with zeros after
/// it.
Value in_groups(const Value& x, size_t kept) {
  if (x.dim(-1) % kGroup == 0) return x;
  Shape shape = first_dims(x, kept);
  shape.push_back(lang::product(std::span(x.shape()).subspan(kept)));
  const Value flat = reshape(x, shape);
  shape.back() = lang::ceil_div(shape.back(), kGroup) * kGroup;
  return overwrite(zeros(shape, x.dtype()), flat, std::identity());
}

Value sum_of_terms(const Value& x, size_t kept) {
  const Ints all = all_axes(x);
  return reduce(Combine::sum, cast(x, DType::i32),
                {all.begin() + static_cast<ptrdiff_t>(kept), all.end()});
}

/// An operand as the instruction reads it, and the int32 zero point of each of its sums.
struct Factor {
  Value bytes, zero;
  /// Of each sum's bytes.
  Value total;
};

/// Flipping the top bit turns signed bytes into unsigned ones that are 128 larger, and back.
Factor variable_factor(const Value& q, const Value& zero, size_t kept, DType bytes, DType stored) {
  const auto converted = [&](const Value& x) {
    return x.dtype() == bytes ? x : bitcast(x, bytes) ^ 0x80;
  };
  // An input is copied even if nothing changes, since its layout may not suit.
  const auto copied = [&](const Value& x) {
    return as<Input>(x) != nullptr ? make(Map{ScalarOp::cast, stored}, {converted(x)})
                                   : cast(converted(x), stored);
  };
  const Value terms = in_groups(where_stored(q, copied), kept);
  const auto widened = [&](const Value& x) { return cast(converted(x), DType::i32); };
  return {terms, under_views(zero, widened), sum_of_terms(terms, kept)};
}

/// Weights that fit int8 without their zero point are stored so, which spares a correction.
Factor constant_factor(const Tensor& q, const Tensor& zero) {
  const int64_t sums = zero.size(), terms = q.size() / sums;
  const auto number = [is_signed = q.dtype() == DType::i8](const Tensor& of, int64_t n) -> int {
    const uint8_t byte = static_cast<const uint8_t*>(of.data())[n];
    return is_signed ? (byte ^ 0x80) - 0x80 : byte;
  };
  bool fits = true;
  for (int64_t sum = 0; sum < sums; ++sum) {
    for (int64_t n = sum * terms; n < (sum + 1) * terms && fits; ++n)
      fits = std::in_range<int8_t>(number(q, n) - number(zero, sum));
  }
  Ints shape = q.shape();
  if (shape.back() % kGroup != 0) {
    shape = zero.shape();
    shape.push_back(round_up(terms, kGroup));
  }
  Tensor bytes(DType::i8, shape), rest(DType::i32, zero.shape()), totals(DType::i32, zero.shape());
  for (int64_t sum = 0; sum < sums; ++sum) {
    const int offset = fits ? number(zero, sum) : q.dtype() == DType::u8 ? 128 : 0;
    const auto row = bytes.values<int8_t>().subspan(sum * round_up(terms, kGroup), terms);
    for (int64_t n = 0; n < terms; ++n)
      row[n] = static_cast<int8_t>(number(q, sum * terms + n) - offset);
    rest.set(sum, number(zero, sum) - offset);
    totals.set(sum, std::accumulate(row.begin(), row.end(), int64_t{0}));
  }
  const Value total = constant(totals);
  return {constant(bytes), fits ? zeros(total.shape(), DType::i32) : constant(rest), total};
}

/// What has the dims `labels` of the result, over all of them.
Value over_result(const Product& product, const Value& x, const std::string& labels) {
  return reindex(x, product.type.shape, [&](const Indices& at) {
    return transformed(labels, [&](char label) { return at[product.labels.find(label)]; });
  });
}

/// The int32 sums of `(a - zero of a) * (b - zero of b)`, which are right if they fit, even where a
/// part of them wraps.
Value centred_sums(const Product& product, const Quantized& left, const Quantized& right,
                   const runtime::Target& target) {
  const size_t a_kept = product.left_labels.size(), b_kept = product.right_labels.size();
  const Value b_zero = for_each_sum(right.zero, b_kept);
  const auto weights = fixed_elements(right.q), offsets = fixed_elements(b_zero);
  const bool is_fixed = weights && offsets;
  const Factor b = is_fixed ? constant_factor(*weights, *offsets)
                            : variable_factor(right.q, b_zero, b_kept, DType::i8, DType::i8);
  const bool small_pairs = is_fixed && lang::has_small_pairs(as<Constant>(b.bytes)->tensor);
  const auto* dot = lang::find_dot(target, [&](const lang::DotInstruction& each) {
    return each.right == DType::i8 && (small_pairs || !each.needs_small_pairs);
  });
  const Factor a = variable_factor(left.q, for_each_sum(left.zero, a_kept), a_kept, DType::u8,
                                   dot != nullptr ? dot->left : DType::u8);

  const std::string summed = product.summed.substr(0, a.bytes.rank() - a_kept);
  const auto by_row = [&](const Value& x) { return over_result(product, x, product.left_labels); };
  const auto by_column = [&](const Value& x) {
    return over_result(product, x, product.right_labels);
  };
  Value sums = make(Contraction{product.left_labels + summed, product.right_labels + summed,
                                product.labels, DType::i32},
                    {a.bytes, b.bytes});
  Value b_total = b.total;
  if (uniform_value(b.zero) != Scalar(0)) {
    sums = sums - by_row(a.total) * by_column(b.zero);
    b_total = b_total - b.zero * cast(size_value(product.terms()), DType::i32);
  }
  const Value& a_zero = behind_views(a.zero);
  if (element_count(a_zero) == 1) return sums - by_column(reshape(a_zero, {}) * b_total);
  return sums - by_row(a.zero) * by_column(b_total);
}

/// Adds up shorter products, cut along the first summed dim that can be.
Value in_pieces(const Product& product, const Quantized& left, const Quantized& right,
                const runtime::Target& target) {
  auto axis = -std::ssize(product.summed);
  while (left.q.dim(axis) == 1) ++axis;
  const int64_t extent = lang::offset_of(left.q.dim(axis));
  const int64_t step =
      std::max<int64_t>(kMostTerms / (lang::offset_of(product.terms()) / extent), 1);
  Value total;
  for (int64_t start = 0; start < extent; start += step) {
    const auto cut = [&](const Value& x) {
      return narrow(x, axis, start, std::min(step, extent - start));
    };
    Product piece = product;
    piece.left = cut(product.left);
    const Value part = integer_product(piece, left.viewed(cut), right.viewed(cut), target);
    total = total ? total + part : part;
  }
  return total;
}

}  // namespace

std::optional<Product> Product::of(const Value& x) {
  const auto* op = as<Contraction>(x);
  if (op == nullptr || op->accumulator || contains(operand(x, 0).shape(), 0) ||
      contains(x.shape(), 0))
    return std::nullopt;
  Product p{operand(x, 0), operand(x, 1), op->left, op->right, "", op->result, type_of(x)};
  if (is_constant(p.left) && !is_constant(p.right)) p.swap_operands();
  drop_broadcasts(p.right, p.right_labels, p.left_labels, p.labels);
  drop_broadcasts(p.left, p.left_labels, p.right_labels, p.labels);
  const auto is_summed = [&](char label) { return !contains(p.labels, label); };
  std::ranges::copy_if(p.left_labels, std::back_inserter(p.summed), is_summed);
  const auto sums_last = [&](Value& factor, std::string& labels) {
    const std::string before = labels;
    std::erase_if(labels, is_summed);
    const std::string after = labels + p.summed;
    if (std::set(before.begin(), before.end()).size() != before.size() ||
        !std::ranges::is_permutation(before, after))
      return false;
    factor = transpose(factor, transformed(after, [&](char label) {
                         return static_cast<int64_t>(before.find(label));
                       }));
    return true;
  };
  const bool fits =
      !p.summed.empty() && sums_last(p.left, p.left_labels) && sums_last(p.right, p.right_labels);
  return fits ? std::optional(p) : std::nullopt;
}

Dim Product::terms() const { return lang::product(std::span(left.shape()).last(summed.size())); }

Dim Product::columns() const {
  Dim count = 1;
  for (const char label : right_labels) {
    if (!contains(left_labels, label)) count = count * type.shape[labels.find(label)];
  }
  return count;
}

Value integer_product(const Product& product, const Quantized& left, const Quantized& right,
                      const runtime::Target& target) {
  const auto is_ready = [](const Quantized& x, const std::string& labels) {
    return (x.q.dtype() == DType::u8 || x.q.dtype() == DType::i8) &&
           for_each_sum(x.zero, labels.size()) &&
           (!x.scale || for_each_sum(x.scale, labels.size()));
  };
  if (!is_ready(left, product.left_labels) || !is_ready(right, product.right_labels) ||
      lang::provably_less(product.columns(), kFewestColumns))
    return {};
  if (product.type.dtype != DType::i32 && !lang::provably_nonnegative(kMostTerms - product.terms()))
    return product.terms().constant() ? in_pieces(product, left, right, target) : Value();
  const Value sums = cast(centred_sums(product, left, right, target), product.type.dtype);
  if (!left.scale) return sums;
  const auto scale = [&](const Quantized& x, const std::string& labels) {
    return over_result(product, for_each_sum(x.scale, labels.size()), labels);
  };
  return sums * scale(right, product.right_labels) * scale(left, product.left_labels);
}

}  // namespace cinter::hlir
