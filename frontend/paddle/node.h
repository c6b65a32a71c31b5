// The table of Paddle operators, and what a row is given.
#pragma once

#include "frontend/formats/paddle_file.h"
#include "frontend/importing.h"

namespace cinter::paddle {

class OpNode : public formats::Attributes {
 public:
  OpNode(Attributes attributes, std::map<std::string, Values> inputs)
      : Attributes(std::move(attributes)), inputs_(std::move(inputs)) {}

  /// The one value in a slot. Throws if there is none.
  Value input(const std::string& slot) const;
  Value optional_input(const std::string& slot) const {
    return inputs(slot).empty() ? Value() : input(slot);
  }
  Values inputs(const std::string& slot) const {
    return inputs_.contains(slot) ? inputs_.at(slot) : Values{};
  }

 private:
  std::map<std::string, Values> inputs_;
};

/// Each list has spaces between its names.
struct Row {
  std::string_view op;
  /// The input slots that it knows. A node that fills any other is refused.
  std::string_view inputs;
  /// The slots that the results go to, in order. Any other is scratch, and reading it is refused.
  std::string_view outputs;
  /// Those that it knows, beside the ones that only steer Paddle's runtime. Any other is refused.
  std::string_view attributes;
  std::function<frontend::Results(const OpNode&)> import;
};
using Rows = std::vector<Row>;

/// All rows, by op.
const std::map<std::string_view, Row>& operators();

// One file for each family.
Rows tensor_operators();
Rows sequence_operators();

}  // namespace cinter::paddle
