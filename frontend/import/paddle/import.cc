#include "frontend/import/paddle/import.h"

#include "frontend/import/paddle/blocks.h"
#include "frontend/import/paddle/variables.h"

namespace cinter::paddle {
namespace {

using formats::PaddleModel;
using formats::PaddleOp;
using frontend::Gaps;
using frontend::has_word;

/// Attributes that choose Paddle's device, library or training behaviour, or only annotate. The
/// scales belong to its int8 kernels, which `mkldnn_data_type` would have to ask for.
constexpr std::string_view kRuntimeAttributes =
    "op_role op_role_var op_namescope op_callstack op_device struct_name stop_gradient is_test "
    "place place_type force_cpu use_cudnn exhaustive_search workspace_size_MB use_addto "
    "use_mkldnn use_onednn use_quantizer force_fp32_output mkldnn_data_type onednn_data_type "
    "x_data_format y_data_format with_quant_attr out_threshold scale_x scale_y scale_out Scale_x "
    "Scale_y Scale_out Scale_in Scale_in_eltwise Scale_data Shift_data Scale_weights";

/// Paddle's own optimiser sets these, and older files carry them switched off.
constexpr std::string_view kFusionAttributes =
    "fuse_relu fuse_brelu fuse_with_relu fuse_relu_before_depthwise_conv fuse_residual_connection "
    "fuse_activation fuse_alpha fuse_beta fused_reshape_X fused_reshape_Y fused_reshape_Out "
    "fused_transpose_X fused_transpose_Y fused_transpose_Out fused_reshape2_shape";

bool is_off(const formats::Attribute& value) {
  return std::visit(
      []<class T>(const T& x) {
        if constexpr (Arithmetic<T>) {
          return x == 0;
        } else if constexpr (requires { x.empty(); }) {
          return x.empty();
        } else {
          return false;
        }
      },
      value);
}

void find_gaps(const PaddleOp& op, Gaps& gaps) {
  for (const formats::PaddleBlock& block : op.blocks) {
    for (const PaddleOp& inner : block) find_gaps(inner, gaps);
  }
  const auto found = operators().find(op.type);
  if (found == operators().end()) return gaps.add("the op " + op.type, name_of(op));
  const Entry& entry = found->second;
  for (const auto& [slot, names] : op.inputs) {
    if (!names.empty() && !entry.reads(slot))
      gaps.add(fmt::format("the input {} of {}", slot, op.type), name_of(op));
  }
  for (const auto& [name, value] : op.attributes.all()) {
    if (!has_word(entry.attributes, name) && !has_word(kRuntimeAttributes, name) &&
        !(has_word(kFusionAttributes, name) && is_off(value))) {
      gaps.add(fmt::format("the attribute \"{}\" of {}", name, op.type), name_of(op));
    }
  }
}

}  // namespace

frontend::Source import(PaddleModel model, std::vector<std::string> outputs) {
  if (outputs.empty()) outputs = model.outputs;
  join_branches(model.ops);
  prune(model.ops, outputs);
  Gaps gaps;
  for (const PaddleOp& op : model.ops) find_gaps(op, gaps);
  gaps.report();
  frontend::Source source{.inputs = model.inputs,
                          .outputs = std::move(outputs),
                          .adapts = true,
                          .op_versions = model.op_versions};
  source.trace = [model = std::move(model), names = source.outputs] {
    Tracing tracing{model};
    Variables variables(tracing);
    variables.run(model.ops);
    tracing.gaps.report();
    return transformed(names, [&](const std::string& name) {
      const Value value = variables.read(name);
      if (is_list(value)) fail<UnsupportedError>("output \"{}\" is a tensor array", name);
      return Output{name, value};
    });
  };
  return source;
}

}  // namespace cinter::paddle
