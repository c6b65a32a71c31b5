// The table of ONNX operators, and what a row is given.
#pragma once

#include "frontend/formats/onnx_file.h"
#include "frontend/importing.h"

namespace cinter::onnx {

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

struct Row {
  std::string_view op;
  /// All that it knows, with spaces between. A node with any other is refused.
  std::string_view attributes;
  std::function<frontend::Results(const OpNode&)> import;
};
using Rows = std::vector<Row>;

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

/// All rows, by op.
const std::map<std::string_view, Row>& operators();

// One file for each family.
Rows math_operators();
Rows tensor_operators();
Rows recurrent_operators();

}  // namespace cinter::onnx
