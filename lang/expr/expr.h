// The inside of `Expr` and `Buffer`.
#pragma once

#include <unordered_map>
#include <variant>

#include "lang/expr/scalar_op.h"
#include "lang/index/index.h"

namespace cinter::lang {

struct BufferNode {
  std::string name;
  DType dtype;
  Shape shape;
  /// In elements.
  std::vector<Index> strides;
  /// How many elements it takes in memory.
  Index elements;
  /// If not 0, only this many entries of the first dim are kept, and they are reused in turn.
  int64_t window = 0;
  /// A whole vector can be read from any element on, so tails need no mask.
  bool padded = false;
  /// It holds constant bytes, of which `has_small_pairs` is true.
  bool small_pairs = false;
};

/// A dense buffer whose dims lie in memory in `order`, outermost first. By default, row-major.
Buffer make_buffer(std::string name, DType dtype, Shape shape, std::vector<int> order = {});
Buffer make_buffer(BufferNode node);

/// The position of an element in memory, in elements.
Index address_of(const Buffer& buffer, std::span<const Index> indices);

struct Load {
  Buffer buffer;
  std::vector<Index> indices;

  Index address() const { return address_of(buffer, indices); }
  bool operator==(const Load&) const = default;
};

/// Of the one operand. In a float sum, a product and its addition may round once, together.
struct Reduction {
  Combine combine;
  /// An extent may depend on the variables around the reduction, and on earlier axes.
  std::vector<Axis> axes;
};

/// The one operand, an int64, clamped to [low, high]. If that changes it, the run fails with
/// `message`, in which "{}" stands for the value.
struct Check {
  Index low, high;
  std::string message;
};

struct ExprNode {
  std::variant<Scalar, Index, Load, ScalarOp, Reduction, Check> what;
  std::vector<Expr> operands;
  DType dtype;
  /// The free symbols.
  SymbolIds symbols;
  uint64_t hash = 0;
};

template <class T>
const T* as(const Expr& expr) {
  return std::get_if<T>(&expr.node()->what);
}

inline const std::vector<Expr>& operands_of(const Expr& expr) { return expr.node()->operands; }
bool is_op(const Expr& expr, ScalarOp op);

/// Checks the operands' dtypes, and folds constants.
Expr apply(ScalarOp op, std::vector<Expr> operands, DType cast_to = DType::f32);
Expr check(const Expr& value, Check bounds);

/// An integer as an index. The caller knows that it lies in [0, limit).
Index as_index(const Expr& value, std::optional<Index> limit);

bool same_expr(const Expr& a, const Expr& b);
bool mentions(const Expr& expr, const Index& symbol);

Shape extents_of(const std::vector<Axis>& axes);

/// The indices that a node holds itself: a load's subscripts, a reduction's extents, and so on.
std::vector<Index> indices_in(const Expr& expr);

/// Visits each distinct node once, parents first, and looks into the data that indices read. Each
/// comes with the axes of the reductions around it.
using ExprVisitor = std::function<void(const Expr&, std::span<const Axis> around)>;
void for_each_node(std::span<const Expr> roots, const ExprVisitor& visit);
int count_nodes(std::span<const Expr> roots, bool (*test)(const Expr&));

/// Replaces symbols, all at once, and optionally loads. Shared nodes stay shared.
class Substitution {
 public:
  using LoadRewrite = std::function<std::optional<Expr>(const Load&)>;

  Substitution() = default;
  /// `rewrite` sees each load after its indices have been replaced.
  explicit Substitution(LoadRewrite rewrite) : rewrite_(std::move(rewrite)) {}

  Substitution& bind(const Index& symbol, Index value);
  bool empty() const { return values_.empty(); }

  Index operator()(const Index& index);
  std::vector<Index> operator()(std::span<const Index> indices);
  Expr operator()(const Expr& expr);

 private:
  bool affects(const SymbolIds& symbols) const;
  Expr rebuild(const Expr& expr);

  std::unordered_map<SymbolId, Index> values_;
  LoadRewrite rewrite_;
  std::unordered_map<std::shared_ptr<const ExprNode>, Expr> done_;
};

}  // namespace cinter::lang
