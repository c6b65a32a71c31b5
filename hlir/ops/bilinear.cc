#include "hlir/ops/bilinear.h"

#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

/// The two pixels around each position along one dim, as one more dim.
struct Neighbours {
  Value pixels, weights;
};

Value floor_of(const Value& x) { return map(ScalarOp::floor, {x}); }
Value ceil_of(const Value& x) { return map(ScalarOp::ceil, {x}); }

/// A pixel outside the `size` has a weight of 0.
Neighbours neighbours_of(const Value& positions, const Dim& size) {
  if (!decide_at_most(1, size)) throw ShapeError("cannot sample an image without pixels");
  const Value centre = unsqueeze(positions, {-1});
  const Value pixels = floor_of(centre) + cast(iota({2}), centre.dtype());
  const Value last = size_value(size - 1);
  const Value is_outside = (pixels < 0) | (pixels > cast(last, centre.dtype()));
  return {clamp(cast(pixels, DType::i64), 0, last),
          select(is_outside, 0, 1 - abs(pixels - centre))};
}

/// A pixel that does not count may be infinite.
Value weighted(const Value& pixels, const Value& weights) {
  return select(equal(weights, 0), 0, pixels * weights);
}

/// [boxes, bins, samples, 2] for one dim. `low` and `high` are [boxes, 1, 1].
Neighbours samples_of_bins(const Value& low, const Value& high, int64_t bins, const Dim& size,
                           const RoiAlign& how) {
  const DType dtype = low.dtype();
  const Value end = cast(size_value(size), dtype);
  const Value bin = (how.half_pixel ? high - low : maximum(high - low, 1)) / bins;
  const Value origin = low + cast(unsqueeze(iota({bins}), {1}), dtype) * bin;
  Value count = full({}, Scalar(how.samples).cast(dtype));
  Value number = cast(iota({how.samples}), dtype);
  Value share = full({}, Scalar(1).cast(dtype));
  if (how.samples == 0) {
    // A box may have any size. But its samples are over half a pixel apart, so those in the image
    // and the next beyond each edge have a bound. All bins take as many as the one with the most.
    count = maximum(ceil_of(bin), 1);
    const Value step = maximum(bin / count, 0.5);
    const Value first = clamp(floor_of((-1 - origin) / step) - 1, 0, count - 1);
    const Value last = clamp(ceil_of((end - origin) / step), first, count - 1);
    const Dim bound = 2 * size + 8;
    const Value most = reduce(Combine::max, cast(last - first + 1, DType::i64), {0, 1, 2});
    const Value taken =
        make(Range{lang::variable("samples", bound + 1)}, {clamp(most, 1, size_value(bound))});
    number = first + cast(taken, dtype);
    // To repeat a bin's last sample leaves its maximum as it is.
    share = cast(how.takes_largest ? bin > 0 : (bin > 0) & (number <= last), dtype);
    number = minimum(number, last);
  }
  if (!how.takes_largest) share = share / count;
  const Value position = origin + (number + 0.5) * bin / count;
  const auto [pixels, weights] = neighbours_of(clamp(position, 0, end - 1), size);
  const Value is_outside = (position < -1) | (position > end);
  return {pixels, weights * unsqueeze(select(is_outside, 0, share), {-1})};
}

/// What each tap of each window reads, as [batch, channels, taps, windows...].
Value moved_taps(const Value& x, const WindowAxes& axes, const Value& offsets, const Value& mask,
                 int64_t offset_groups) {
  const int dims = static_cast<int>(axes.size());
  const Shape taps = transformed(axes, std::mem_fn(&WindowAxis::taps));
  Shape each = {x.dim(0), offset_groups, lang::product(taps)};
  append(each, transformed(axes, std::mem_fn(&WindowAxis::count)));
  const auto part_of = [&](const Value& all, int parts, int part, std::string_view what) {
    Shape shape = each;
    shape[2] = offset_groups * each[2] * parts;
    shape.erase(shape.begin() + 1);
    return reindex(cast(conform(all, shape, what), x.dtype()), each, [&](Indices at) {
      at[2] = (at[1] * each[2] + at[2]) * parts + part;
      at.erase(at.begin() + 1);
      return at;
    });
  };
  Shape shape = each;
  shape[1] = x.dim(1);
  shape.resize(each.size() + dims, 2);
  const auto spread = [&](const Value& own, int d) {
    return reindex(own, shape, [&](const Indices& at) {
      Indices source(at.begin(), at.end() - dims);
      source[1] = at[1] / (x.dim(1) / offset_groups);
      source.push_back(at[each.size() + d]);
      return source;
    });
  };
  Values operands = {x};
  Value weights;
  for (int d = 0; d < dims; ++d) {
    const Value unmoved = iota(each, [&](const Indices& at) {
      const Index tap = at[2] / lang::product(std::span(taps).subspan(d + 1)) % taps[d];
      return at[3 + d] * axes[d].stride + tap * axes[d].dilation - axes[d].margin.before;
    });
    Neighbours near = neighbours_of(
        cast(unmoved, x.dtype()) + part_of(offsets, dims, d, "the offsets"), x.dim(2 + d));
    if (d == 0 && mask)
      near.weights = near.weights * unsqueeze(part_of(mask, 1, 0, "the mask"), {-1});
    operands.push_back(spread(near.pixels, d));
    weights = weights ? weights * spread(near.weights, d) : spread(near.weights, d);
  }
  const IndexMap where(shape, [&](Indices at) {
    at.resize(2);
    for (int d = 0; d < dims; ++d) at.push_back(lookup(d));
    return at;
  });
  const Value terms = weighted(make(Gather{where}, operands), weights);
  const Ints all = all_axes(terms);
  return reduce(Combine::sum, terms, {all.end() - dims, all.end()});
}

}  // namespace

Value roi_align(const Value& x, const Value& boxes, const Value& images, const RoiAlign& how) {
  require_float(x, "pooling of boxes");
  require_rank(x, 4, "the input");
  require_rank(boxes, 2, "the boxes");
  if (how.height < 1 || how.width < 1 || how.samples < 0)
    fail<ShapeError>("cannot pool {} by {} bins of {} samples", how.height, how.width, how.samples);
  const Value wide = widen(x);
  const Dim count = boxes.dim(0);
  const Value edges = cast(conform(boxes, {count, 4}, "the boxes"), wide.dtype()) * how.scale -
                      (how.half_pixel ? 0.5 : 0);
  const auto edge = [&](int k) { return unsqueeze(pick(edges, 1, k), {1, 2}); };
  const Neighbours rows = samples_of_bins(edge(1), edge(3), how.height, x.dim(2), how);
  const Neighbours columns = samples_of_bins(edge(0), edge(2), how.width, x.dim(3), how);
  const Value image = checked(conform(images, {count}, "the batch indices"), 0, x.dim(0) - 1,
                              "a box lies in image {}, which the batch lacks");
  const Shape shape = {
      count, x.dim(1), how.height, how.width, rows.pixels.dim(2), 2, columns.pixels.dim(2), 2};
  const auto spread = [&](const Value& own, int d) {
    return reindex(own, shape, [&](const Indices& at) {
      return Indices{at[0], at[2 + d], at[4 + 2 * d], at[5 + 2 * d]};
    });
  };
  const IndexMap where(
      shape, [](const Indices& at) { return Indices{lookup(0), at[1], lookup(1), lookup(2)}; });
  const Value pixels = make(
      Gather{where}, {wide, reindex(image, shape, [](const Indices& at) { return Indices{at[0]}; }),
                      spread(rows.pixels, 0), spread(columns.pixels, 1)});
  const Value terms = weighted(pixels, spread(rows.weights, 0) * spread(columns.weights, 1));
  return cast(reduce(how.takes_largest ? Combine::max : Combine::sum, terms, {4, 5, 6, 7}),
              x.dtype());
}

Value deform_conv(const Value& x, const Value& weight, const Value& bias, const Value& offsets,
                  const Value& mask, const Conv& how, int64_t offset_groups) {
  require_float(x, "a deformable convolution");
  const size_t dims = spatial_rank(x);
  if (weight.rank() != x.rank() || weight.dtype() != x.dtype() || how.groups < 1 ||
      !decide_equal(weight.dim(1) * how.groups, x.dim(1)))
    fail<ShapeError>("the weight {} does not fit {} in {} groups", weight, x, how.groups);
  if (offset_groups < 1 || !decide_at_most(offset_groups, x.dim(1)) ||
      !decide_equal(x.dim(1) % offset_groups, 0))
    fail<ShapeError>("the channels of {} do not divide into {} offset groups", x, offset_groups);
  const WindowAxes axes =
      place_windows(x, {weight.shape().begin() + 2, weight.shape().end()}, how.window);
  const Value taps = moved_taps(widen(x), axes, offsets, mask, offset_groups);
  // With a channel for each tap, a convolution of single pixels is left.
  Shape shape = taps.shape();
  shape[2] = shape[1] * shape[2];
  shape.erase(shape.begin() + 1);
  Shape single = {weight.dim(0), weight.dim(1) * taps.dim(2)};
  single.resize(2 + dims, 1);
  return cast(conv(reshape(taps, shape), reshape(widen(weight), single), widen(bias),
                   {.groups = how.groups}),
              x.dtype());
}

}  // namespace cinter::hlir
