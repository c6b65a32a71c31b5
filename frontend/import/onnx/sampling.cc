// Reading images between their pixels.
#include <cmath>

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

using Filter = Resampling::Filter;
using Grid = Resampling::Grid;
using Rounding = Resampling::Rounding;
using Reals = std::vector<double>;
constexpr auto kArithmetic = Resampling::Arithmetic::divided;

/// Empty if it is absent.
Reals known_reals(const Value& x) {
  if (!x) return {};
  const Tensor tensor = known_tensor(x).cast(DType::f64);
  return {tensor.values<double>().begin(), tensor.values<double>().end()};
}

Filter filter_of(const OpNode& n) {
  return n.choice<Filter>(
      "mode", {{"nearest", Filter::nearest}, {"linear", Filter::linear}, {"cubic", Filter::cubic}});
}

/// `Upsample`, and `Resize` at opset 10. As in ONNX Runtime, a shrinking axis rounds up.
Value import_upsample(const OpNode& n) {
  const Value& x = n.input(0);
  const Reals scales = n.is_input("scales", 1, 9) ? known_reals(n.input(1)) : n.reals("scales");
  if (std::ssize(scales) != x.rank()) fail<ShapeError>("{} needs a scale for each dim", x);
  const auto axes = transformed(all_axes(x), [&](int64_t axis) {
    return ResizedAxis{axis, scaled_size(x.dim(axis), scales[axis]), scales[axis]};
  });
  return resize(x, axes, {filter_of(n), Grid::asymmetric, Rounding::by_scale, kArithmetic});
}

/// Gives all axes the smallest or the largest of the scales that their sizes imply, in float32.
void keep_aspect_ratio(const Value& x, bool not_larger, std::vector<ResizedAxis>& axes) {
  const auto real = [](const Dim& size) { return static_cast<float>(specialise(size)); };
  const auto ratios = transformed(
      axes, [&](const ResizedAxis& each) { return real(each.size) / real(x.dim(each.axis)); });
  const float scale = not_larger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (ResizedAxis& each : axes) {
    each.scale = scale;
    each.size = Scalar(std::round(scale * real(x.dim(each.axis)))).integer();
  }
}

Resampling resampling_of(const OpNode& n) {
  return {filter_of(n),
          n.choice<Grid>("coordinate_transformation_mode",
                         {{"half_pixel", Grid::half_pixel},
                          {"half_pixel_symmetric", Grid::half_pixel_symmetric},
                          {"pytorch_half_pixel", Grid::pytorch_half_pixel},
                          {"tf_half_pixel_for_nn", Grid::pixel_centre},
                          {"asymmetric", Grid::asymmetric},
                          {"align_corners", Grid::align_corners},
                          {"tf_crop_and_resize", Grid::crop}}),
          n.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                              {"round_prefer_ceil", Rounding::half_up},
                                              {"floor", Rounding::floor},
                                              {"ceil", Rounding::ceil}}),
          kArithmetic,
          n.real("cubic_coeff_a", -0.75),
          n.flag("exclude_outside"),
          n.flag("antialias"),
          n.real("extrapolation_value", 0)};
}

Value import_resize(const OpNode& n) {
  if (n.opset < 11) return import_upsample(n);
  const Value& x = n.input(0);
  const Resampling how = resampling_of(n);
  const Ints dims = n.integers("axes").empty() ? all_axes(x) : n.integers("axes");
  const Reals region = how.grid == Grid::crop ? known_reals(n.input(1)) : Reals{};
  const Reals scales = known_reals(n.optional_input(2));
  const Shape sizes = n.optional_input(3) ? computed_sizes(n.input(3)) : Shape{};
  if ((!scales.empty() && !sizes.empty()) || scales.size() + sizes.size() != dims.size())
    fail<ShapeError>("it needs either {0} scales or {0} sizes", dims.size());
  if (how.grid == Grid::crop && region.size() != 2 * dims.size())
    throw ShapeError("the region needs a start and an end for each axis");
  std::vector<ResizedAxis> axes;
  for (size_t k = 0; k < dims.size(); ++k) {
    ResizedAxis& each = axes.emplace_back(
        sizes.empty() ? ResizedAxis{dims[k], scaled_size(x.dim(dims[k]), scales[k]), scales[k]}
                      : ResizedAxis{dims[k], sizes[k]});
    if (!region.empty())
      std::tie(each.start, each.end) = std::pair(region[k], region[k + dims.size()]);
  }
  const auto not_larger = n.choice<std::optional<bool>>(
      "keep_aspect_ratio_policy", {{"stretch", {}}, {"not_larger", true}, {"not_smaller", false}});
  if (not_larger && !sizes.empty()) keep_aspect_ratio(x, *not_larger, axes);
  std::erase_if(axes, [&](const ResizedAxis& each) {
    return each.size == x.dim(each.axis) && each.scale.value_or(1) == 1 && each.start == 0 &&
           each.end == 1;
  });
  return resize(x, axes, how);
}

}  // namespace

Entries sampling_operators() {
  return {
      {"Upsample", "mode scales", import_upsample},
      {"Resize",
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
       "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
       import_resize},
  };
}

}  // namespace cinter::onnx
