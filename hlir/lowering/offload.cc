#include "hlir/lowering/offload.h"

#include "hlir/scheduling/iteration.h"
#include "lang/commands/definitions.h"
#include "lang/index/tabulate.h"

namespace cinter::hlir {
namespace {

using runtime::GemmActivation;
using Axes = std::vector<Axis>;

Index size_of(const Axes& axes) { return lang::product(extents_of(axes)); }

Axes joined(std::initializer_list<Axes> groups) {
  Axes all;
  for (const Axes& group : groups) append(all, group);
  return all;
}

/// Whether `element` of a buffer lies where it would in a row-major array over `axes`.
bool is_row_major(const lang::Load& element, const Axes& axes) {
  return element.address() ==
         address_of(lang::make_buffer("", element.buffer.dtype(), extents_of(axes)),
                    as_indices(axes));
}

/// A factor without the cast that widens it.
Expr stored_form(const Expr& factor) {
  const bool widens = is_op(factor, ScalarOp::cast) &&
                      (is_half(operands_of(factor)[0].dtype()) || factor.dtype() == DType::i32);
  return widens ? operands_of(factor)[0] : factor;
}

/// A stage as `epilogue(sum over k of a[batch, m, k] * b[batch, k, n])`.
struct Product {
  Expr sum, a, b;
  bool b_is_constant;
  Axes batch, m, n, k;
};

std::optional<Product> find_product(const Stage& stage, const Places& places) {
  std::vector<Expr> sums;
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis>) {
    if (lang::as<lang::Reduction>(expr) != nullptr) sums.push_back(expr);
  });
  if (sums.size() != 1 || !is_contraction(sums[0]) || !stage.order.empty() || stage.loops.empty()) {
    return std::nullopt;
  }
  const auto is_weight = [&](const Expr& factor) {
    const auto* load = lang::as<lang::Load>(factor);
    if (load == nullptr || places.constant_in(load->buffer) == nullptr) return false;
    return !lang::any_atom({load->address()}, [](const lang::Atom& atom) {
      const bool is_bounded = atom->limit && atom->limit->constant();
      return atom->data || (atom->kind == lang::AtomNode::Kind::symbol && !is_bounded);
    });
  };
  const auto& factors = operands_of(operands_of(sums[0])[0]);
  Product found{sums[0], stored_form(factors[0]), stored_form(factors[1])};
  if (!is_weight(found.b) && (is_weight(found.a) || !mentions(found.b, stage.loops.back().axis)))
    std::swap(found.a, found.b);
  found.k = lang::as<lang::Reduction>(found.sum)->axes;
  for (const lang::Loop& loop : stage.loops) {
    (!mentions(found.b, loop.axis)  ? found.m
     : mentions(found.a, loop.axis) ? found.batch
                                    : found.n)
        .push_back(loop.axis);
  }
  found.b_is_constant =
      is_weight(found.b) && size_of(joined({found.batch, found.k, found.n})).constant();
  const bool is_bytes =
      found.a.dtype() == DType::u8 && found.b.dtype() == DType::i8 && found.b_is_constant;
  if (found.sum.dtype() != (is_bytes ? DType::i32 : DType::f32)) return std::nullopt;
  // A batch of dot products, as in a depthwise convolution, is no work for a GEMM library.
  return found.n.empty() && !found.batch.empty() ? std::nullopt : std::optional(found);
}

/// Builds the calls for one product.
class Offloader {
 public:
  Offloader(const std::string& label, Index condition, ModuleBuilder& module,
            const Scheduler& scheduler)
      : label_(label), condition_(std::move(condition)), module_(module), scheduler_(scheduler) {}

  void run(Stage stage, size_t stage_number, const Product& product,
           const runtime::GemmAbilities& abilities, const std::string& reason) {
    const bool in_bf16 =
        abilities.bf16 && product.a.dtype() == DType::bf16 && product.b.dtype() == DType::bf16;
    const bool in_bytes = product.sum.dtype() == DType::i32;
    const DType dtype = in_bytes ? DType::i8 : in_bf16 ? DType::bf16 : DType::f32;
    const Axes b_axes = joined({product.batch, product.k, product.n});
    const Axes c_axes = joined({product.batch, product.m, product.n});
    std::vector<Buffer> buffers = {matrix(in_bytes ? product.a : cast(product.a, dtype),
                                          joined({product.batch, product.m, product.k})),
                                   product.b_is_constant
                                       ? weights(*lang::as<lang::Load>(product.b), b_axes, dtype)
                                       : matrix(cast(product.b, dtype), b_axes)};
    // oneDNN takes as much of the epilogue as it can, and `done` is what it then computes.
    lang::Store& store = stage.stores[0];
    Expr done = product.sum;
    const std::optional<Buffer> bias =
        in_bytes ? std::nullopt : take_bias(store.value, product.n, done);
    const GemmActivation activation =
        in_bytes ? GemmActivation::none : take_activation(store.value, abilities, done);
    const bool finishes = done.node() == store.value.node() && !stage.combine &&
                          is_row_major({store.buffer, store.indices}, c_axes);
    buffers.push_back(finishes
                          ? store.buffer
                          : lang::make_buffer("product", product.sum.dtype(), extents_of(c_axes)));
    if (bias) buffers.push_back(*bias);

    const Index work = size_of(c_axes) * size_of(product.k);
    const auto [number, batch, m, n, k, type, constant, has_bias, function, threads] =
        runtime::GemmCall<Index>{stage_number,
                                 size_of(product.batch),
                                 size_of(product.m),
                                 size_of(product.n),
                                 size_of(product.k),
                                 static_cast<int>(dtype),
                                 product.b_is_constant,
                                 bias.has_value(),
                                 static_cast<int>(activation),
                                 threads_for(work, kCosts.onednn_multiply_adds_per_thread)};
    module_.add_call({lang::CallRoutine{runtime::kGemmSymbol},
                      {},
                      {number, batch, m, n, k, type, constant, has_bias, function, threads},
                      condition_,
                      label_,
                      reason},
                     buffers);
    if (!finishes) {
      rebuild_values(stage, [&](const Expr& expr, std::span<const Expr>) {
        return expr.node() == done.node() ? std::optional(buffers[2].at(as_indices(c_axes)))
                                          : std::nullopt;
      });
      add_kernel(std::move(stage), "epilogue");
    }
  }

 private:
  void add_kernel(Stage stage, const char* what) {
    const std::string label = fmt::format("{} of {}", what, label_);
    module_.add_kernel(label, scheduler_.schedule(std::move(stage))).condition = condition_;
  }

  Buffer matrix(const Expr& element, const Axes& axes) {
    const auto* load = lang::as<lang::Load>(element);
    if (load != nullptr && is_row_major(*load, axes)) return load->buffer;
    Buffer copy = lang::make_buffer("matrix", element.dtype(), extents_of(axes));
    add_kernel(pointwise_stage(copy, axes, element), "operand");
    return copy;
  }

  Buffer weights(const lang::Load& element, const Axes& axes, DType dtype) {
    if (element.buffer.dtype() == dtype && is_row_major(element, axes)) return element.buffer;
    lang::Grid grid;
    for (const Axis& axis : axes) grid.add_axis(axis, lang::offset_of(axis.extent()));
    Tensor plain(element.buffer.dtype(), {lang::offset_of(size_of(axes))});
    lang::move_elements(*module_.places.constant_in(element.buffer),
                        grid.tabulate(element.address()), plain, {});
    Buffer buffer = lang::make_buffer("weights", dtype, extents_of(axes));
    module_.places.place(buffer, plain.cast(dtype));
    return buffer;
  }

  /// The one node of `root` that uses `operand`, if there is just one.
  static std::optional<Expr> only_user(const Expr& root, const Expr& operand) {
    std::vector<Expr> users;
    lang::for_each_node({&root, 1}, [&](const Expr& expr, std::span<const Axis>) {
      for (const Expr& each : operands_of(expr)) {
        if (each.node() == operand.node()) users.push_back(expr);
      }
    });
    return users.size() == 1 ? std::optional(users[0]) : std::nullopt;
  }

  static const Expr& other_operand(const Expr& binary, const Expr& one) {
    return operands_of(binary)[operands_of(binary)[0].node() == one.node() ? 1 : 0];
  }

  static std::optional<Buffer> take_bias(const Expr& root, const Axes& columns, Expr& done) {
    const auto user = only_user(root, done);
    if (!user || !is_op(*user, ScalarOp::add)) return std::nullopt;
    const auto* load = lang::as<lang::Load>(other_operand(*user, done));
    if (load == nullptr || !is_row_major(*load, columns)) return std::nullopt;
    done = *user;
    return load->buffer;
  }

  static GemmActivation take_activation(const Expr& root, const runtime::GemmAbilities& abilities,
                                        Expr& done) {
    const auto user = only_user(root, done);
    if (!user) return GemmActivation::none;
    const bool is_relu = is_op(*user, ScalarOp::max) && same_expr(other_operand(*user, done), 0.0F);
    const GemmActivation activation = is_relu                           ? GemmActivation::relu
                                      : is_op(*user, ScalarOp::tanh)    ? GemmActivation::tanh
                                      : is_op(*user, ScalarOp::sigmoid) ? GemmActivation::sigmoid
                                                                        : GemmActivation::none;
    if ((abilities.activations >> static_cast<int>(activation) & 1) == 0)
      return GemmActivation::none;
    done = *user;
    return activation;
  }

  const std::string& label_;
  Index condition_;
  ModuleBuilder& module_;
  const Scheduler& scheduler_;
};

bool is_exact(const Product& product, const Places& places, const GemmPolicy& policy) {
  const Tensor& weights = *places.constant_in(lang::as<lang::Load>(product.b)->buffer);
  return std::ranges::all_of(
      weights.values<int8_t>(),
      [largest = policy.abilities().largest_weight](int8_t w) { return std::abs(w) <= largest; });
}

/// Not negative at the sizes for which AMX should beat the vector registers.
Index amx_margin(const Product& product, const GemmPolicy& policy) {
  const int64_t terms = lang::offset_of(size_of(product.k)),
                columns = lang::offset_of(size_of(product.n));
  if (!policy.may_use_amx || product.k.size() > 1 || std::min(terms, columns) < kCosts.amx_width)
    return -1;
  const Index margin =
      size_of(product.m) -
      std::max(kCosts.amx_rows, ceil_div(kCosts.amx_multiply_adds, terms * columns));
  return lang::provably_less(margin, 0) || !policy.abilities().amx ? -1 : margin;
}

}  // namespace

Offload offload(Stage stage, size_t number, const std::string& label, const GemmPolicy& policy,
                ModuleBuilder& module, const Scheduler& scheduler) {
  if (policy.choice == Gemm::jit || !has_contraction(stage)) return {};
  simplify_iteration(stage, 0);
  const auto product = find_product(stage, module.places);
  if (!product) return {0, "it is no single product of float32 matrices, or of bytes and weights"};
  const bool in_bytes = product->sum.dtype() == DType::i32;
  Offload result{std::nullopt, "oneDNN was asked for"};
  Index margin = 0;
  if (policy.choice == Gemm::automatic && in_bytes) {
    margin = amx_margin(*product, policy);
    result.reason = "oneDNN gets a product of bytes if it is large and the CPU has AMX";
  } else if (policy.choice == Gemm::automatic) {
    if (product->b_is_constant)
      return {0, "generated code is at least as fast with constant weights"};
    if (product->k.size() > 1) return {0, "oneDNN would need a copy of every window"};
    const Index rows = size_of(product->m);
    const Index elements = size_of(product->k) * size_of(product->n);
    margin = min(rows - kCosts.onednn_rows, elements - kCosts.onednn_operand_elements);
    result.reason = fmt::format(
        "oneDNN is as fast or faster from {} rows and {} elements of the right operand on, and "
        "there are {} and {}",
        kCosts.onednn_rows, kCosts.onednn_operand_elements, rows, elements);
  }
  if (lang::provably_less(margin, 0)) return {0, result.reason};
  if (!lang::provably_nonnegative(margin)) result.jit_condition = -1 - margin;
  if (in_bytes && !is_exact(*product, module.places, policy))
    return {0, "oneDNN's sums of these weights could saturate on this CPU"};
  Offloader(label, margin, module, scheduler)
      .run(std::move(stage), number, *product, policy.abilities(), result.reason);
  return result;
}

}  // namespace cinter::hlir
