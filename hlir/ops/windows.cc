#include "hlir/ops/windows.h"

namespace cinter::hlir {

Window Window::completed(size_t dims) const {
  const auto complete = [&](const Ints& list, int64_t least, std::string_view what) {
    if (list.empty()) return Ints(dims, least);
    if (list.size() != dims || std::ranges::min(list) < least) {
      fail<ShapeError>("the {} must be {} numbers of at least {}, but are [{}]", what, dims, least,
                       join(list, ","));
    }
    return list;
  };
  return {complete(strides, 1, "strides"),
          complete(dilations, 1, "dilations"),
          complete(pads_before, 0, "pads"),
          complete(pads_after, 0, "pads"),
          padding,
          rounding};
}

size_t spatial_rank(const Value& x) {
  if (x.rank() < 3) fail<ShapeError>("{} is not [batch, channels, spatial...]", x);
  return x.rank() - 2;
}

WindowAxes place_windows(const Value& x, const Shape& taps, const Window& window) {
  const Window how = window.completed(spatial_rank(x));
  const auto refuse = [&] {
    fail<ShapeError>("a window of [{}] does not fit {}", join(taps, ","), x);
  };
  if (taps.size() != spatial_rank(x)) refuse();
  WindowAxes axes;
  for (size_t d = 0; d < taps.size(); ++d) {
    const Dim& size = x.shape()[2 + d];
    WindowAxis axis{
        taps[d], 0, how.strides[d], how.dilations[d], {how.pads_before[d], how.pads_after[d]}};
    if (how.padding == Window::Padding::given) {
      const Index slack = axis.margin.before + size + axis.margin.after - axis.span();
      const bool rounds_up = how.rounding != Window::Rounding::down;
      axis.count = (rounds_up ? lang::ceil_div(slack, axis.stride) : slack / axis.stride) + 1;
      if (how.rounding == Window::Rounding::up_inside)
        axis.count = min(axis.count, lang::ceil_div(axis.margin.before + size, axis.stride));
    } else {
      axis.count = lang::ceil_div(size, axis.stride);
      const Index total = max((axis.count - 1) * axis.stride + axis.span() - size, 0);
      axis.margin = {total / 2, (total + 1) / 2};
      if (how.padding == Window::Padding::same_lower)
        std::swap(axis.margin.before, axis.margin.after);
    }
    if (!decide_at_most(1, axis.taps) || !decide_at_most(1, axis.count)) refuse();
    axes.push_back(axis);
  }
  return axes;
}

Value sliding_windows(const Value& x, const WindowAxes& axes, const Operand& outside) {
  Margins margins(2);
  Shape shape = {x.dim(0), x.dim(1)};
  for (const WindowAxis& axis : axes) {
    const Index overhang =
        (axis.count - 1) * axis.stride + axis.span() - axis.margin.before - x.shape()[shape.size()];
    margins.push_back({axis.margin.before, max(axis.margin.after, overhang)});
    shape.push_back(axis.count);
  }
  append(shape, transformed(axes, std::mem_fn(&WindowAxis::taps)));
  return reindex(pad(x, margins, outside), shape, [&](const Indices& at) {
    Indices source = {at[0], at[1]};
    for (size_t d = 0; d < axes.size(); ++d)
      source.push_back(at[2 + d] * axes[d].stride + at[2 + axes.size() + d] * axes[d].dilation);
    return source;
  });
}

}  // namespace cinter::hlir
