#include <numeric>

#include "hlir/ops/quantization.h"
#include "hlir/ops/scan.h"
#include "hlir/ops/slicing.h"
#include "hlir/passes/quantized/passes.h"
#include "hlir/passes/quantized/product.h"
#include "runtime/tensor/encoding.h"

namespace cinter::hlir {
namespace {

bool widens_bytes(const NodePtr& node) {
  if (!is_map(Value(node), ScalarOp::cast)) return false;
  const DType from = node->operands[0].dtype();
  return size_of(from) == 1 && from != DType::boolean;
}

/// How many neighbouring terms share a parameter, if fewer than all do.
std::optional<int64_t> block_of(const Value& parameter) {
  const auto* view = as<Reindex>(parameter);
  const Index term = coordinates(parameter.shape()).back();
  if (term == 0 || (view != nullptr && !lang::mentions(view->map.indices, term)))
    return std::nullopt;
  int64_t block = 1;
  lang::for_each_atom(indices_in(parameter.node()->op), [&](const lang::Atom& atom) {
    if (atom->kind == lang::AtomNode::Kind::quotient && atom->a == term)
      block = atom->b.constant().value_or(1);
  });
  return block;
}

/// Each row in whole bytes, of `length` fields. Signed integers become unsigned, and larger by half
/// their range.
Tensor pack_rows(const Tensor& q, int64_t length) {
  const int bits = runtime::bits_in(q.dtype());
  const int flip = is_signed_integer(q.dtype()) ? 1 << (bits - 1) : 0;
  const int64_t terms = q.shape().back();
  Ints shape = q.shape();
  shape.back() = length * bits / 8;
  Tensor packed(DType::u8, shape);
  const auto bytes = packed.values<uint8_t>();
  const auto* fields = static_cast<const uint8_t*>(q.data());
  for (int64_t row = 0; row < q.size() / terms; ++row) {
    for (int64_t n = 0; n < terms; ++n) {
      const int64_t at = (row * length + n) * bits;
      bytes[at / 8] |= ((fields[row * terms + n] ^ flip) & ((1 << bits) - 1)) << (at % 8);
    }
  }
  return packed;
}

/// A float product whose weights stay as small as the file had them.
Value packed_product(const Product& product, const Quantized& weights) {
  const DType dtype = weights.q.dtype();
  const int bits = runtime::bits_in(dtype);
  if (!weights.scale || product.summed.size() != 1) return {};
  const auto block = block_of(weights.scale);
  const auto q = block > 1 || (!block && bits < 8) ? fixed_elements(weights.q) : std::nullopt;
  if (!q) return {};
  // Whole blocks and whole bytes, so that both become loops.
  const int64_t terms = q->shape().back(), each = block.value_or(terms);
  const int64_t length = round_up(terms, std::lcm<int64_t>(block.value_or(1), 8 / bits));
  Shape shape = weights.q.shape();
  shape.back() = ceil_div(length, each);
  const auto by_block = [&](const Value& parameter) {
    return reindex(parameter, shape, [&](Indices at) {
      at.back() = min(at.back() * each, terms - 1);
      return at;
    });
  };
  const auto scales = fixed_elements(by_block(weights.scale));
  const auto offsets = fixed_elements(by_block(weights.zero));
  if (!scales || !offsets || (block_of(weights.zero) && block_of(weights.zero) != block)) return {};
  const auto by_term = [&](const Value& x) { return narrow(repeat(x, -1, each), -1, 0, length); };
  const auto unpacked = [&](const Value& fields) {
    return is_integer(dtype) ? fields : cast(bitcast(cast(fields, DType::u8), dtype), DType::f32);
  };
  // One byte for each zero point, or none if they are all the same.
  const Tensor zero =
      pack_rows(offsets->reshaped({offsets->size(), 1}), 8 / bits).reshaped(offsets->shape());
  const auto all = zero.values<uint8_t>();
  const Value zeros_by_term = std::ranges::count(all, all[0]) == zero.size()
                                  ? full({}, int32_t{all[0]})
                                  : by_term(unpack_fields(constant(zero), 8, true));
  const Value centred = unpacked(unpack_fields(constant(pack_rows(*q, length)), bits, true)) -
                        unpacked(zeros_by_term);
  Margins margins(product.left.rank());
  margins.back().after = length - terms;
  return make(Contraction{product.left_labels + product.summed,
                          product.right_labels + product.summed, product.labels},
              {pad(product.left, margins), cast(centred, DType::f32) * by_term(constant(*scales))});
}

Value in_product(const Value& x, const runtime::Target& target) {
  auto product = Product::of(x);
  if (!product) return {};
  auto left = as_quantized(product->left), right = as_quantized(product->right);
  if (left && is_constant(left->q) && !(right && is_constant(right->q))) {
    product->swap_operands();
    std::swap(left, right);
  }
  if (!right) return {};
  const Value sums = left ? integer_product(*product, *left, *right, target) : Value();
  return sums ? sums : packed_product(*product, *right);
}

Value in_lookup(const Value& x) {
  const auto found = as_quantized(x);
  if (!found || !found->scale) return {};
  const Value wide = cast(found->q, is_float(found->q.dtype()) ? DType::f32 : DType::i32);
  const auto widened = [&](const Value& zero) { return cast(zero, wide.dtype()); };
  return cast(wide - under_views(found->zero, widened), DType::f32) * found->scale;
}

/// Sums that were checked to fit int32 only to become floats need not fit.
Value without_narrowing(const Value& x) {
  if (!is_map(x, ScalarOp::cast) || !is_float(x.dtype()) || !is_map(operand(x, 0), ScalarOp::cast))
    return {};
  const Value& sums = operand(operand(x, 0), 0);
  const auto* check = as<Check>(sums);
  const bool narrows = check != nullptr && operand(x, 0).dtype() == DType::i32 &&
                       check->bounds.low == INT32_MIN && check->bounds.high == INT32_MAX;
  return narrows ? make(x.node()->op, {operand(sums, 0)}) : Value();
}

Values keep(const NodePtr& node, const runtime::Target& target) {
  const Value x(node);
  if (const auto* scan = as<Scan>(x)) {
    const ScanOperands given = ScanOperands::of(*scan, node->operands);
    return close_scan(*scan, given, open_step(*scan, given, [&](const NodePtr& inner) {
      return keep(inner, target);
    }));
  }
  const Value result = as<Contraction>(x) != nullptr ? in_product(x, target)
                       : as<Gather>(x) != nullptr    ? in_lookup(x)
                                                     : without_narrowing(x);
  return result ? Values{result} : Values{};
}

}  // namespace

Graph keep_quantized(Graph graph, const runtime::Target& target) {
  if (std::ranges::none_of(graph.nodes(), widens_bytes)) return graph;
  return rewrite(std::move(graph), [&](const NodePtr& node) { return keep(node, target); });
}

}  // namespace cinter::hlir
