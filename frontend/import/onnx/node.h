// The table of ONNX operators, and what an entry is given.
#pragma once

#include "frontend/formats/onnx_file.h"
#include "frontend/import/importing.h"
#include "hlir/ops/ops.h"

namespace cinter::onnx {

using namespace hlir;

class OpNode : public formats::Attributes {
 public:
  /// Traces a graph attribute over these inputs. It sees the values around the node too.
  using GraphTracer = std::function<Values(const formats::OnnxGraph&, const Values&)>;

  OpNode(Attributes attributes, Values inputs, size_t outputs, int64_t opset, GraphTracer tracer)
      : Attributes(std::move(attributes)),
        inputs(std::move(inputs)),
        outputs(outputs),
        opset(opset),
        tracer_(std::move(tracer)) {}

  /// Throws if it is absent.
  const Value& input(size_t n) const;
  Value optional_input(size_t n) const { return n < inputs.size() ? inputs[n] : Value(); }
  /// The value of an input of one element, which the graph is specialised to.
  Scalar known_scalar(size_t n) const;

  /// For what is an attribute before opset `since` and an input from then on: whether this node has
  /// the newer form. Throws if it uses the other one.
  bool is_input(const std::string& attribute, size_t input, int64_t since) const;
  /// Such a list, if it is given. `read` takes it from the input.
  std::optional<Indices> list(const std::string& attribute, size_t input, int64_t since,
                              Indices (*read)(const Value&)) const;
  std::optional<Ints> axes(const std::string& attribute, size_t input, int64_t since) const;

  /// What the text of an attribute stands for. The first is the default.
  template <class T>
  T choice(const std::string& attribute,
           const std::vector<std::pair<std::string, T>>& meanings) const {
    const std::string given = text(attribute, meanings[0].first);
    for (const auto& [word, meaning] : meanings) {
      if (word == given) return meaning;
    }
    fail<UnsupportedError>("{} = \"{}\"", attribute, given);
  }
  DType dtype(const std::string& attribute, DType fallback) const {
    return has(attribute) ? formats::onnx_dtype(integer(attribute)) : fallback;
  }

  Values trace(const std::string& attribute, const Values& arguments) const {
    return tracer_(graph(attribute), arguments);
  }

  Values inputs;
  /// How many results the node names.
  size_t outputs;
  int64_t opset;

 private:
  GraphTracer tracer_;
};

struct Entry {
  /// After its domain and a dot, unless that is ONNX's own.
  std::string_view op;
  /// All that it knows, with spaces between. A node with any other is refused.
  std::string_view attributes;
  std::function<frontend::Results(const OpNode&)> import;
  /// Whether its inputs may be sequences or optionals.
  bool takes_lists = false;
};
using Entries = std::vector<Entry>;

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

/// All entries, by op.
const std::map<std::string_view, Entry>& operators();

// One file for each family.
Entries attention_operators();
Entries control_operators();
Entries feature_operators();
Entries fused_attention_operators();
Entries fused_norm_operators();
Entries fused_operators();
Entries grid_operators();
Entries indexing_operators();
Entries list_operators();
Entries math_operators();
Entries network_operators();
Entries qlinear_operators();
Entries quantized_operators();
Entries random_operators();
Entries recurrent_operators();
Entries reduction_operators();
Entries sampling_operators();
Entries selection_operators();
Entries signal_operators();
Entries tensor_operators();

/// `x` as `Cast` converts it, by the node's `saturate` and `round_mode`.
Value cast_as_told(const OpNode& n, const Value& x, DType to);

/// From `auto_pad`, `ceil_mode`, `dilations`, `pads` and `strides`.
Window window_of(const OpNode& n);

/// From those and `group`. Throws if `kernel_shape` is not the weight's.
Conv conv_of(const OpNode& n, const Value& weight);

}  // namespace cinter::onnx
