// Products, lookups, normalisations and dropout.
#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

/// All but the first say how Paddle spreads the table over its parameter servers in training.
constexpr std::string_view kLookupAttributes =
    "padding_idx is_sparse is_distributed remote_prefetch trainer_id height_sections epmap "
    "table_names grad_inplace entry entry_config table_class slot";

int row_dims(const OpNode& n, const std::string& name) {
  return static_cast<int>(std::clamp<int64_t>(n.integer(name, 1), INT32_MIN, INT32_MAX));
}

Value import_mul(const OpNode& n) {
  return make_named(Mul{row_dims(n, "x_num_col_dims"), row_dims(n, "y_num_col_dims")},
                    {n.input("X"), n.input("Y")});
}

/// The later generation of attributes, which holds the parameters as oneDNN takes them.
Activation fused_activation(const OpNode& n) {
  Activation f = Activation::named(n.text("fuse_activation"));
  const auto alpha = [&](double fallback) { return n.real("fuse_alpha", fallback); };
  const auto beta = [&](double fallback) { return n.real("fuse_beta", fallback); };
  using enum Activation::Kind;
  switch (f.kind) {
    case leaky_relu:
    case swish: f.alpha = alpha(f.alpha); break;
    case clip:
    case hard_sigmoid: return {f.kind, alpha(f.alpha), beta(f.beta)};
    // Before oneDNN 3 the bound was alpha.
    case relu6: f.alpha = beta(0) != 0 ? beta(0) : alpha(0) != 0 ? alpha(0) : f.alpha; break;
    // x * clip(alpha * x + beta, 0, 1), of which the default is Paddle's own.
    case hard_swish:
      if (alpha(0) != 0 && (static_cast<float>(alpha(0)) != 1.0F / 6 || beta(0.5) != 0.5))
        return Activation::hard_swish(1 / alpha(0), 1 / alpha(0), beta(0.5) / alpha(0));
      break;
    default: break;
  }
  return f;
}

Value import_fc(const OpNode& n) {
  Value weight = n.input("W");
  require_rank(weight, 2, "the weight");
  for (int axis = 0; axis < 2 && n.flag("padding_weights"); ++axis) {
    constexpr int kPadding = 4;
    if (!decide_at_most(kPadding, weight.dim(axis)))
      fail<ShapeError>("the weight {} is too small to be padded", n.input("W"));
    weight = narrow(weight, axis, 0, weight.dim(axis) - kPadding);
  }
  const Activation early = Activation::named(n.text("activation_type"));
  const Activation late = fused_activation(n);
  const bool has_early = early != Activation::identity();
  const Value y = make_named(Fc{row_dims(n, "in_num_col_dims"), has_early ? early : late},
                             {n.input("Input"), weight, n.optional_input("Bias")});
  return scale(has_early ? activate(y, late) : y, n.real("fused_output_scale", 1), 0);
}

Value import_matmul(const OpNode& n) {
  if (n.integer("head_number", 1) != 1) throw UnsupportedError("more than one head");
  return scale(matmul(n.input("X"), n.input("Y"), n.flag("transpose_X"), n.flag("transpose_Y")),
               n.real("alpha", 1), 0);
}

Value import_matmul_v2(const OpNode& n) {
  return matmul(n.input("X"), n.input("Y"), n.flag("trans_x"), n.flag("trans_y"));
}

Value look_up(const OpNode& n, const Value& ids) {
  return embedding(n.input("W"), ids, n.integer("padding_idx", -1));
}

double epsilon(const OpNode& n) { return n.real("epsilon", 1e-5); }

Value import_batch_norm(const OpNode& n) {
  if (n.flag("trainable_statistics") && !n.flag("use_global_stats"))
    throw UnsupportedError("statistics of the batch itself");
  return batch_norm(n.input("X"), n.optional_input("Scale"), n.optional_input("Bias"),
                    n.input("Mean"), n.input("Variance"), epsilon(n),
                    has_channels_last(n, "data_layout") ? -1 : 1);
}

Value import_layer_norm(const OpNode& n) {
  const Value x = n.input("X");
  const int first = normalise_axis(n.integer("begin_norm_axis", 1), x.rank());
  const auto unflattened = [&](const Value& flat) {
    return flat ? reshape(flat, {x.shape().begin() + first, x.shape().end()}) : flat;
  };
  return layer_norm(x, unflattened(n.optional_input("Scale")),
                    unflattened(n.optional_input("Bias")), first, epsilon(n));
}

/// Instance norm has no `groups`.
Value import_group_norm(const OpNode& n) {
  return with_channels_first(n.input("X"), n, "data_layout", [&](const Value& x) {
    return group_norm(x, n.optional_input("Scale"), n.optional_input("Bias"),
                      n.has("groups") ? Dim(n.integer("groups")) : x.dim(1), epsilon(n));
  });
}

Value import_affine_channel(const OpNode& n) {
  return with_channels_first(n.input("X"), n, "data_layout", [&](const Value& x) {
    return x * per_channel(n.input("Scale"), x, "the scale") +
           per_channel(n.input("Bias"), x, "the bias");
  });
}

Value import_dropout(const OpNode& n) {
  const std::string mode = n.text("dropout_implementation", "downgrade_in_infer");
  if (mode == "upscale_in_train") return n.input("X");
  if (mode != "downgrade_in_infer") fail<ShapeError>("\"{}\" is no kind of dropout", mode);
  return scale(n.input("X"), 1 - n.real("dropout_prob", 0.5), 0);
}

}  // namespace

Entries layer_operators() {
  constexpr std::string_view kNormInputs = "X Scale Bias Mean Variance MomentumTensor";
  constexpr std::string_view kNorm =
      "epsilon data_layout momentum use_global_stats trainable_statistics";
  return {
      {"affine_channel", "X Scale Bias", "Out", "data_layout", import_affine_channel},
      {"batch_norm", kNormInputs, "Y", kNorm, import_batch_norm},
      {"sync_batch_norm", kNormInputs, "Y", kNorm, import_batch_norm},
      {"bmm", "X Y", "Out", "", import_matmul_v2},
      {"dropout", "X Seed", "Out", "dropout_prob dropout_implementation seed fix_seed",
       import_dropout},
      {"fc", "Input W Bias", "Out",
       "in_num_col_dims padding_weights activation_type fuse_activation fuse_alpha fuse_beta "
       "fused_output_scale",
       import_fc},
      {"group_norm", "X Scale Bias", "Y", "epsilon groups data_layout", import_group_norm},
      {"instance_norm", "X Scale Bias", "Y", "epsilon", import_group_norm},
      {"layer_norm", "X Scale Bias", "Y", "epsilon begin_norm_axis", import_layer_norm},
      {"linear_v2", "X Y Bias", "Out", "transpose_weight",
       [](N n) {
         return matmul(n.input("X"), n.input("Y"), false, n.flag("transpose_weight")) +
                n.input("Bias");
       }},
      {"lookup_table", "W Ids", "Out", kLookupAttributes,
       [](const OpNode& n) { return look_up(n, squeeze(n.input("Ids"), {-1})); }},
      {"lookup_table_v2", "W Ids", "Out", kLookupAttributes,
       [](const OpNode& n) { return look_up(n, n.input("Ids")); }},
      {"matmul", "X Y", "Out", "transpose_X transpose_Y alpha head_number", import_matmul},
      {"matmul_v2", "X Y", "Out", "trans_x trans_y", import_matmul_v2},
      {"mul", "X Y", "Out", "x_num_col_dims y_num_col_dims", import_mul},
  };
}

}  // namespace cinter::paddle
