#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cinter/dtype.h"
#include "cinter/index.h"

namespace cinter::lang {

struct ExprNode;
struct BufferNode;

/// A variable that runs over [0, extent). It can be used wherever an `Index` can.
class Axis : public Index {
 public:
  Axis(std::string name, Index extent);
  const Index& extent() const { return extent_; }

  /// The same variable over another extent, which is no larger.
  Axis with_extent(Index extent) const;

 private:
  Index extent_;
};

/// An immutable scalar expression, with IEEE meaning for floats and wrapping for integers.
///
/// The operands of an operator must have one dtype. A plain number takes the other operand's.
class Expr {
 public:
  template <Arithmetic T>
  Expr(T value) : Expr(Scalar(value)) {}
  explicit Expr(Scalar value);
  /// The index as an int64.
  Expr(const Index& index);
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  DType dtype() const;
  std::string str() const;

  const std::shared_ptr<const ExprNode>& node() const { return node_; }

 private:
  std::shared_ptr<const ExprNode> node_;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
/// Integers round toward zero, and give 0 when divided by 0.
Expr operator/(const Expr& a, const Expr& b);
Expr operator-(const Expr& x);

Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator!(const Expr& x);

/// NaN if either operand is.
Expr minimum(const Expr& a, const Expr& b);
Expr maximum(const Expr& a, const Expr& b);

Expr abs(const Expr& x);
Expr sqrt(const Expr& x);
Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr tanh(const Expr& x);
Expr sigmoid(const Expr& x);
Expr erf(const Expr& x);

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
/// Converts as `Scalar::cast` does.
Expr cast(const Expr& x, DType to);

/// An integer from memory as an index. A run fails if it lies outside [0, limit).
Index checked_index(const Expr& value, const Index& limit);

enum class Combine { sum, product, min, max };

/// Combines `body` over all values of `axes`, in an order that the schedule decides.
Expr reduce(Combine combine, std::vector<Axis> axes, const Expr& body);
inline Expr sum(std::vector<Axis> axes, const Expr& body) {
  return reduce(Combine::sum, std::move(axes), body);
}

/// An array that expressions read. A `Function` makes them.
class Buffer {
 public:
  /// A read supplies `leading` by itself. That is how a scan's buffers know their step.
  explicit Buffer(std::shared_ptr<const BufferNode> node, std::vector<Index> leading = {})
      : node_(std::move(node)), leading_(std::move(leading)) {}

  const std::string& name() const;
  DType dtype() const;
  const Shape& shape() const;

  /// Reads one element.
  Expr at(const std::vector<Index>& indices) const;
  template <class... Indices>
  Expr operator()(const Indices&... indices) const {
    return at({Index(indices)...});
  }

  bool operator==(const Buffer& other) const { return node_ == other.node_; }
  const std::shared_ptr<const BufferNode>& node() const { return node_; }

 private:
  std::shared_ptr<const BufferNode> node_;
  std::vector<Index> leading_;
};

}  // namespace cinter::lang
