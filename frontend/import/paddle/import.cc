#include "frontend/import/paddle/import.h"

#include "frontend/import/paddle/node.h"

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

std::string name_of(const PaddleOp& op) {
  const auto entry = operators().find(op.type);
  std::string first;
  for (const auto& [slot, names] : op.outputs) {
    if (names.empty()) continue;
    if (first.empty() || (entry != operators().end() && entry->second.outputs.starts_with(slot)))
      first = names[0];
  }
  return first;
}

void find_gaps(const PaddleOp& op, Gaps& gaps) {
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

/// Drops the ops that the outputs do not need, so that a model can be run up to one that is
/// missing.
void prune(std::vector<PaddleOp>& ops, const std::vector<std::string>& outputs) {
  std::set<std::string> needed(outputs.begin(), outputs.end());
  std::vector<PaddleOp> kept;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    size_t serves = 0;
    for (const auto& [slot, names] : op->outputs) {
      for (const std::string& name : names) serves += needed.erase(name);
    }
    if (serves == 0) continue;
    for (const auto& [slot, names] : op->inputs) needed.insert(names.begin(), names.end());
    kept.push_back(std::move(*op));
  }
  ops.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

class Tracer {
 public:
  explicit Tracer(const PaddleModel& model) : unit_vectors_(model.unit_vectors) {
    for (const auto& [name, tensor] : model.parameters) values_[name] = constant(tensor);
    for (const TensorInfo& input : model.inputs) {
      values_[input.name] = Trace::current().input(input.name, {input.dtype, input.shape});
    }
    for (const PaddleOp& op : model.ops) add(op);
    gaps_.report();
  }

  /// Absent if it comes from a node that is unsupported.
  Value find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (scratch_.contains(name))
      fail<UnsupportedError>("reading \"{}\", which is scratch of {}", name, scratch_.at(name));
    fail<InputError>("the model has no tensor named \"{}\"", name);
  }

 private:
  void add(const PaddleOp& op) {
    const Origin origin{op.type, name_of(op)};
    const OriginScope scope(origin);
    const Entry& entry = operators().at(op.type);
    int64_t variables = 0;
    for (const auto& [slot, names] : op.outputs) variables += std::ssize(names);
    std::optional<Values> results;
    try {
      std::map<std::string, Values> inputs;
      for (const auto& [slot, names] : op.inputs)
        inputs[slot] = transformed(names, [&](const std::string& name) { return find(name); });
      if (std::ranges::none_of(inputs,
                               [](const auto& slot) { return contains(slot.second, Value()); })) {
        results = entry.import(OpNode(entry, op.attributes, std::move(inputs), variables));
      }
    } catch (const UnsupportedError& error) {
      gaps_.add(fmt::format("{}: {}", op.type, error.what()), origin.name);
    } catch (const NeedsSample&) {
      throw;
    } catch (const Error&) {
      rethrow_in(origin.str());
    }
    assign(op, entry, results);
  }

  /// Each slot of the entry takes a result for each of its variables, and at least one.
  void assign(const PaddleOp& op, const Entry& entry, const std::optional<Values>& results) {
    for (const auto& [slot, names] : op.outputs) {
      // Only training writes these, and a layer that is used twice reads them again.
      if (slot == "MeanOut" || slot == "VarianceOut") continue;
      for (const std::string& name : names) {
        values_.erase(name);
        scratch_[name] = op.type;
      }
    }
    size_t next = 0;
    for (const std::string& slot : formats::words_of(entry.outputs)) {
      const auto names =
          op.outputs.contains(slot) ? op.outputs.at(slot) : std::vector<std::string>{};
      for (size_t n = 0; n < names.size(); ++n) {
        if (!results) values_[names[n]] = Value();
        if (results && next + n < results->size())
          values_[names[n]] = as_declared(names[n], (*results)[next + n]);
      }
      next += std::max<size_t>(names.size(), 1);
    }
  }

  Value as_declared(const std::string& name, const Value& x) const {
    return x.rank() == 0 && unit_vectors_.contains(name) ? unsqueeze(x, {0}) : x;
  }

  const std::set<std::string>& unit_vectors_;
  std::unordered_map<std::string, Value> values_;
  /// The variables that an op wrote, and that op.
  std::unordered_map<std::string, std::string> scratch_;
  Gaps gaps_;
};

}  // namespace

frontend::Source import(PaddleModel model, std::vector<std::string> outputs) {
  if (outputs.empty()) outputs = model.outputs;
  prune(model.ops, outputs);
  Gaps gaps;
  for (const PaddleOp& op : model.ops) find_gaps(op, gaps);
  gaps.report();
  frontend::Source source{.inputs = model.inputs,
                          .outputs = std::move(outputs),
                          .adapts = true,
                          .op_versions = model.op_versions};
  source.trace = [model = std::move(model), names = source.outputs] {
    const Tracer tracer(model);
    return transformed(names,
                       [&](const std::string& name) { return Output{name, tracer.find(name)}; });
  };
  return source;
}

}  // namespace cinter::paddle
