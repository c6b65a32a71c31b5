// The table of Paddle operators, and what an entry is given.
#pragma once

#include "frontend/formats/paddle_file.h"
#include "frontend/import/importing.h"
#include "hlir/ops/ops.h"

namespace cinter::paddle {

using namespace hlir;

class OpNode;
class Variables;
/// The parameters of an entry's function.
using X = const Value&;
using N = const OpNode&;

/// Each list has spaces between its names.
struct Entry {
  std::string_view op;
  /// The input slots that it knows. A node that fills any other is refused. "Slot:name" is one
  /// whose tensors replace the attribute `name`, and of several the first that is filled wins.
  std::string_view inputs;
  /// The slots that the results go to, in order. Any other is scratch, and reading it is refused.
  std::string_view outputs;
  /// Those that it knows, beside the ones that only steer Paddle's runtime. Any other is refused.
  std::string_view attributes;
  std::function<frontend::Results(const OpNode&)> import;
  /// The input slot that may hold a tensor array.
  std::string_view array = "";

  bool reads(const std::string& slot) const;
};
using Entries = std::vector<Entry>;

/// Paddle lets tensors give most numeric attributes, so these getters look for a tensor first. All
/// but `number`, `indices`, `sizes` and `size` then may specialise the graph to its value.
class OpNode {
 public:
  OpNode(const Entry& entry, const formats::PaddleOp& op, std::map<std::string, Values> inputs,
         const Variables& variables);

  /// The one value in a slot. Throws if there is none.
  Value input(const std::string& slot) const;
  Value optional_input(const std::string& slot) const {
    return inputs(slot).empty() ? Value() : input(slot);
  }
  Values inputs(const std::string& slot) const {
    return inputs_.contains(slot) ? inputs_.at(slot) : Values{};
  }

  bool has(const std::string& name) const { return is_tensor(name) || attributes_.has(name); }
  /// Without a fallback, these throw if the attribute is missing.
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const;
  double real(const std::string& name, std::optional<double> fallback = {}) const;
  bool flag(const std::string& name, bool fallback = false) const {
    return integer(name, fallback) != 0;
  }
  std::string text(const std::string& name, const std::string& fallback = "") const;
  /// `fallback` also stands in for Paddle's -1.
  DType dtype(const std::string& name, DType fallback) const;

  /// A list that is missing is empty, and one number is a list of one.
  std::vector<Scalar> numbers(const std::string& name) const;
  Ints integers(const std::string& name) const;
  /// Each run computes those that data decides. Only `indices` may then be negative.
  Indices indices(const std::string& name) const;
  Indices sizes(const std::string& name) const;
  Dim size(const std::string& name, int64_t fallback) const;
  /// For ops that need their sizes before the run.
  Indices early_sizes(const std::string& name) const;
  /// A plain number if it is a constant, and otherwise a scalar of `dtype`.
  Operand number(const std::string& name, Scalar fallback, DType dtype) const;

  const formats::PaddleOp& op;
  /// As they are before the node.
  const Variables& variables;
  /// How many variables the node writes.
  const int64_t results;

 private:
  bool is_tensor(const std::string& name) const { return !inputs(name).empty(); }

  const formats::Attributes& attributes_;
  std::map<std::string, Values> inputs_;
};

/// An entry that maps the slot X to the slot Out.
inline Entry unary(std::string_view op, std::string_view attributes,
                   std::function<Value(const Value& x, const OpNode&)> function) {
  return {op, "X", "Out", attributes,
          [function = std::move(function)](const OpNode& n) { return function(n.input("X"), n); }};
}

/// Whether a layout attribute, such as "NHWC", puts the channels last.
bool has_channels_last(const OpNode& n, const std::string& attribute);

/// `function` of x as [batch, channels, spatial...], where the attribute gives the layout of both x
/// and the result.
Value with_channels_first(const Value& x, const OpNode& n, const std::string& attribute,
                          const std::function<Value(const Value&)>& function);

/// The constant that the attributes `shape` and `values` spell.
Value listed_tensor(const OpNode& n, DType dtype);

/// The variable by which messages know an op.
std::string name_of(const formats::PaddleOp& op);

/// All entries, by op.
const std::map<std::string_view, Entry>& operators();

// One file for each family.
Entries activation_operators();
Entries array_operators();
Entries constant_operators();
Entries control_operators();
Entries image_operators();
Entries layer_operators();
Entries math_operators();
Entries quantized_operators();
Entries random_operators();
Entries selection_operators();
Entries sequence_operators();
Entries tensor_operators();

}  // namespace cinter::paddle
