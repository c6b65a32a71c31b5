#include "hlir/passes/winograd/winograd.h"

#include <cmath>
#include <ranges>

#include "hlir/graph/rewrite.h"
#include "hlir/ops/linear.h"
#include "hlir/passes/winograd/transforms.h"
#include "hlir/reference/interpreter.h"
#include "hlir/scheduling/cost_table.h"
#include "hlir/tracing/stacking.h"

namespace cinter::hlir {
namespace {

/// In two dims the errors of both multiply, and so do the sizes of the weights.
constexpr int64_t kMaxPointsInTwoDims = 6;

/// A dim along which the windows move. Position `(q * outputs + i) * dilation + r` is output `i` of
/// the tile at `q` and `r`.
struct Sweep {
  char position;
  Dim count;
  /// 0 for a window of one element.
  char tap = 0;
  int64_t taps = 1, dilation = 1, points = 1;

  int64_t outputs() const { return points + 1 - taps; }
  Dim stretches() const { return lang::ceil_div(count, outputs() * dilation); }
};

/// A contraction of sliding windows with weights, by its labels.
struct Convolution {
  Value windows, weights;
  Contraction labels;
  char in = 0, out = 0;
  /// The first is the batch.
  std::vector<Sweep> sweeps = {};

  int64_t size(char label) const {
    return lang::offset_of(weights.dim(static_cast<int>(labels.right.find(label))));
  }
};

/// How far apart the taps lie, if a step along `tap` is that many steps along `position`.
std::optional<int64_t> dilation_between(const IndexMap& map, const Index& position,
                                        const Index& tap) {
  std::optional<int64_t> dilation;
  for (const Index& subscript : map.indices) {
    const auto along = lang::stride_along(subscript, position);
    const auto across = lang::stride_along(subscript, tap);
    if (!along || !across) return std::nullopt;
    if (along == 0 && across == 0) continue;
    const auto ratio = lang::exact_quotient(*across, *along).value_or(0).constant();
    if (ratio.value_or(0) < 1 || (dilation && dilation != ratio)) return std::nullopt;
    dilation = ratio;
  }
  return dilation;
}

std::optional<Convolution> match_convolution(const Value& y) {
  const auto* op = as<Contraction>(y);
  if (op == nullptr) return std::nullopt;
  Convolution found{operand(y, 0), operand(y, 1), *op};
  const auto* view = as<Reindex>(found.windows);
  if (view == nullptr || found.windows.dtype() != DType::f32 || !is_constant(found.weights) ||
      !constant_shape(found.weights.shape()) || mentions_open_size(found.weights.node()->op)) {
    return std::nullopt;
  }
  const Indices at = coordinates(found.windows.shape());
  for (size_t d = 0; d < op->left.size(); ++d) {
    if (contains(op->right, op->left[d])) continue;
    if (!contains(op->result, op->left[d])) return std::nullopt;
    found.sweeps.push_back({op->left[d], found.windows.shape()[d]});
  }
  for (const char label : op->right) {
    if (found.size(label) == 1) continue;
    if (contains(op->left, label) == contains(op->result, label)) return std::nullopt;  // Groups.
    bool is_tap = false;
    for (Sweep& sweep : found.sweeps) {
      if (!contains(op->left, label) || sweep.count == 1 || sweep.tap != 0 || is_tap) continue;
      const auto dilation =
          dilation_between(view->map, at[op->left.find(sweep.position)], at[op->left.find(label)]);
      if (dilation) sweep = {sweep.position, sweep.count, label, found.size(label), *dilation};
      is_tap = dilation.has_value();
    }
    if (!is_tap && std::exchange(contains(op->left, label) ? found.in : found.out, label) != 0)
      return std::nullopt;
  }
  const bool is_whole =
      found.in != 0 && found.out != 0 && !found.sweeps.empty() && found.sweeps[0].tap == 0;
  return is_whole ? std::optional(found) : std::nullopt;
}

/// Whether it is a few new frames after those of earlier runs, as in a streaming model.
bool continues_a_stream(const Value& windows) {
  const Value* x = &behind_views(windows);
  if (as<Scatter>(*x) != nullptr) x = &behind_views(operand(*x, 1));
  const auto* parts = as<Concat>(*x);
  return parts != nullptr && !x->dim(parts->axis).constant() &&
         as<Input>(behind_views(operand(*x, 0))) != nullptr;
}

/// Estimates, in multiply-adds.
class Costs {
 public:
  Costs(const Convolution& conv, const runtime::Target& target, bool is_image)
      : open_size_(continues_a_stream(conv.windows) ? kCosts.streamed_frames
                   : is_image                       ? kCosts.open_side
                                                    : kCosts.open_positions),
        batch_(counts_streams(conv.sweeps[0].count) ? kCosts.winograd_streams : 1) {
    const auto filled = [lanes = target.vector_bytes() / 4](int64_t count) {
      return static_cast<double>(round_up(count, lanes));
    };
    const double out = filled(conv.size(conv.out));
    product_ = static_cast<double>(conv.size(conv.in)) * out;
    transforms_ = kCosts.winograd_transform * (filled(conv.size(conv.in)) + out);
  }

  double direct(std::span<const Sweep> spatial) const {
    double cost = batch_ * product_;
    for (const Sweep& sweep : spatial) cost *= count(sweep) * static_cast<double>(sweep.taps);
    return cost;
  }

  double in_tiles(std::span<const Sweep> spatial) const {
    double each = product_ + transforms_, tiles = batch_;
    for (const Sweep& sweep : spatial) {
      const auto dilation = static_cast<double>(sweep.dilation);
      each *= static_cast<double>(sweep.points);
      tiles *= std::ceil(count(sweep) / static_cast<double>(sweep.outputs()) / dilation) * dilation;
    }
    return each * (tiles + kCosts.winograd_weight_tiles);
  }

 private:
  double count(const Sweep& sweep) const {
    return std::max(lang::estimate(sweep.count, open_size_), 1.0);
  }

  double open_size_, batch_, product_, transforms_;
};

/// Gives the sweeps the points that cost least, and says whether that is enough of a gain.
bool choose_points(Convolution& conv, const runtime::Target& target) {
  const std::span spatial = std::span(conv.sweeps).subspan(1);
  const auto dims = std::ranges::count_if(spatial, [](const Sweep& x) { return x.tap != 0; });
  if (dims < 1 || dims > 2) return false;
  const Costs costs(conv, target, spatial.size() > 1);
  const double direct = costs.direct(spatial);
  const double limit = std::min(direct / kCosts.winograd_gain, direct - kCosts.winograd_saving);
  double best = limit;
  std::vector<Sweep> trial(spatial.begin(), spatial.end());
  const int64_t most = dims == 1 ? WinogradTransforms::kMaxPoints : kMaxPointsInTwoDims;
  for (int64_t points = 4; points <= most; points += 2) {
    for (Sweep& sweep : trial) sweep.points = sweep.tap != 0 ? points : 1;
    // Each tap at most doubles, and with it the time for a signal that turns out to be short.
    const auto fits = [&](const Sweep& sweep) {
      return sweep.tap == 0 || (sweep.taps < points && points <= 2 * sweep.taps);
    };
    if (!std::ranges::all_of(trial, fits) || costs.in_tiles(trial) >= best) continue;
    best = costs.in_tiles(trial);
    std::ranges::copy(trial, spatial.begin());
  }
  return best < limit;
}

class Rewriter {
 public:
  explicit Rewriter(Convolution conv) : conv_(std::move(conv)) {
    std::ranges::copy_if(conv_.sweeps, std::back_inserter(tapped_),
                         [](const Sweep& sweep) { return sweep.tap != 0; });
  }

  Value result(const Shape& shape) const {
    const auto transforms = transformed(
        tapped_, [](const Sweep& sweep) { return WinogradTransforms(sweep.points, sweep.taps); });
    const int dims = static_cast<int>(tapped_.size());
    Value x = tiles();
    Tensor weights = taps_first();
    for (int d = 0; d < dims; ++d) {
      x = transforms[d].of_inputs(x, kFirstPointDim + d);
      weights = transforms[d].of_weights(weights, d);
    }
    const std::string points = std::string("AB").substr(0, dims);
    Value y = contract(x, "nt" + points + "c", constant(std::move(weights)), points + "cm",
                       "nt" + points + "m");
    for (int d = 0; d < dims; ++d) y = transforms[d].to_outputs(y, kFirstPointDim + d);
    return untiled(y, shape);
  }

 private:
  static constexpr int kFirstPointDim = 2;

  std::span<const Sweep> spatial() const { return std::span(conv_.sweeps).subspan(1); }

  /// [batch, tiles, inputs of a tile..., channels]. A last tile that reaches past the end repeats
  /// the last input, which counts only for outputs that are dropped.
  Value tiles() const {
    Shape shape = {conv_.sweeps[0].count, 1};
    for (const Sweep& sweep : spatial()) shape[1] = shape[1] * sweep.stretches() * sweep.dilation;
    for (const Sweep& sweep : tapped_) shape.emplace_back(sweep.points);
    shape.emplace_back(conv_.size(conv_.in));
    const IndexMap& map = as<Reindex>(conv_.windows)->map;
    return reindex(operand(conv_.windows, 0), shape, [&](const Indices& at) {
      std::map<char, Index> source = {{conv_.sweeps[0].position, at[0]}, {conv_.in, at.back()}};
      Index rest = at[1];
      auto input = at.end() - 1;
      for (const Sweep& sweep : std::views::reverse(spatial())) {
        const Index phase = rest % sweep.dilation;
        rest = rest / sweep.dilation;
        const Index stretch = &sweep == spatial().data() ? rest : rest % sweep.stretches();
        rest = rest / sweep.stretches();
        source[sweep.position] =
            sweep.tap == 0 ? stretch
                           : min((stretch * sweep.outputs() + *--input) * sweep.dilation + phase,
                                 sweep.count - 1 + (sweep.taps - 1) * sweep.dilation);
      }
      return map.apply(transformed(conv_.labels.left, [&](char label) { return source[label]; }));
    });
  }

  /// [taps..., in, out].
  Tensor taps_first() const {
    std::string order;
    for (const Sweep& sweep : tapped_) order += sweep.tap;
    order += {conv_.in, conv_.out};
    const Shape shape = transformed(order, [&](char label) { return Dim(conv_.size(label)); });
    const Value view = reindex(conv_.weights, shape, [&](const Indices& at) {
      return transformed(conv_.labels.right, [&](char label) {
        return contains(order, label) ? at[order.find(label)] : Index(0);
      });
    });
    return Interpreter().evaluate({view})[0];
  }

  Value untiled(const Value& y, const Shape& shape) const {
    return reindex(y, shape, [&](const Indices& at) {
      const auto along = [&](char label) { return at[conv_.labels.result.find(label)]; };
      Indices source = {along(conv_.sweeps[0].position), 0};
      for (const Sweep& sweep : spatial()) {
        const Index step = along(sweep.position) / sweep.dilation;
        source[1] = (source[1] * sweep.stretches() + step / sweep.outputs()) * sweep.dilation +
                    along(sweep.position) % sweep.dilation;
        if (sweep.tap != 0) source.push_back(step % sweep.outputs());
      }
      source.push_back(along(conv_.out));
      return source;
    });
  }

  Convolution conv_;
  std::vector<Sweep> tapped_;
};

}  // namespace

Graph use_winograd(Graph graph, const runtime::Target& target) {
  return rewrite(std::move(graph), [&](const NodePtr& node) -> Values {
    auto conv = match_convolution(Value(node));
    if (!conv || !choose_points(*conv, target)) return {};
    return {Rewriter(std::move(*conv)).result(node->types[0].shape)};
  });
}

}  // namespace cinter::hlir
