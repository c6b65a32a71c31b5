#include "frontend/builder/state.h"
#include "hlir/gradients/gradients.h"

namespace cinter {
namespace {

/// Undoes a broadcast from `shape`. Unlike `pull_back`, it takes integers too.
Value sum_to(const Value& x, const Shape& shape) {
  Ints stretched;
  for (int64_t back = 1; back <= x.rank(); ++back) {
    if (back > std::ssize(shape) || shape.end()[-back] == 1) stretched.push_back(-back);
  }
  return reduce(Combine::sum, x, stretched);
}

}  // namespace

Values NetBuilder::gradients(const Values& outputs, const Values& inputs, const Values& seeds) {
  return call([&] { return hlir::gradients(outputs, inputs, seeds); });
}

Value NetBuilder::relu_grad(const Value& dout, const Value& out) {
  return call([&] { return hlir::select(out > 0, conform(dout, out.shape(), "dout"), 0); });
}

Values NetBuilder::elementwise_add_grad(const Value& dout, const Value& x, const Value& y,
                                        int axis) {
  return call([&] {
    if (dout.dtype() != x.dtype() || dout.dtype() != y.dtype())
      fail<ShapeError>("dtypes differ: {}, {} and {}", dout, x, y);
    const auto [a, b] = align_at_axis(x, y, axis);
    const Value g = conform(dout, broadcast_shapes(a.shape(), b.shape()), "dout");
    return Values{hlir::reshape(sum_to(g, a.shape()), x.shape()),
                  hlir::reshape(sum_to(g, b.shape()), y.shape())};
  });
}

Value NetBuilder::reshape2_grad(const Value& dout, const Value& xshape) {
  return call([&] {
    if (xshape.dim(0) != 0) fail<ShapeError>("{} is no record of a shape", xshape);
    return hlir::reshape(dout, {xshape.shape().begin() + 1, xshape.shape().end()});
  });
}

}  // namespace cinter
