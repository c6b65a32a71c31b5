// Recurrent layers, decoding, and the other ops on sequences.
#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

GruOptions gru_options(const OpNode& n) {
  return {n.flag("is_reverse"), n.flag("origin_mode"),
          Activation::named(n.text("gate_activation", "sigmoid")),
          Activation::named(n.text("activation", "tanh"))};
}

Value import_gru(const OpNode& n) {
  return gru(n.input("Input"), n.input("Weight"), n.optional_input("Bias"), n.optional_input("H0"),
             gru_options(n));
}

Value import_fusion_gru(const OpNode& n) {
  return fusion_gru(n.input("X"), n.input("WeightX"), n.input("WeightH"), n.optional_input("Bias"),
                    n.optional_input("H0"), gru_options(n));
}

Value import_multi_gru(const OpNode& n) {
  const GruOptions options = gru_options(n);
  if (options != GruOptions{.origin_mode = options.origin_mode})
    throw UnsupportedError("other activations than sigmoid and tanh");
  const Values weight_x = n.inputs("WeightX");
  if (n.integer("layers", 1) != std::ssize(weight_x) / 2) {
    fail<ShapeError>("layers is {}, but there are {} input weights", n.integer("layers", 1),
                     weight_x.size());
  }
  return multi_gru(n.input("X"), weight_x, n.inputs("WeightH"), n.inputs("Bias"),
                   options.origin_mode);
}

Values import_rnn(const OpNode& n) {
  const StackedRnn op{StackedRnn::mode_named(n.text("mode")), n.integer("num_layers", 1),
                      n.flag("is_bidirec")};
  const Values results = stacked_rnn(op, n.input("Input"), n.inputs("PreState"),
                                     n.inputs("WeightList"), n.optional_input("SequenceLength"));
  const auto require = [&](const std::string& name, const Dim& actual) {
    if (n.has(name) && !decide_equal(n.integer(name), actual))
      fail<ShapeError>("{} is {}, but the weights have {}", name, n.integer(name), actual);
  };
  require("input_size", n.inputs("WeightList")[0].dim(1));
  require("hidden_size", results[1].dim(2));
  return results;
}

Value import_crf_decoding(const OpNode& n) {
  return crf_decoding(n.input("Emission"), n.input("Transition"), n.optional_input("Label"),
                      n.optional_input("Length"));
}

Values import_viterbi_decode(const OpNode& n) {
  const BestPath best = viterbi_decode(n.input("Input"), n.input("Transition"), n.input("Length"),
                                       n.flag("include_bos_eos_tag", true));
  return {best.scores, best.tags};
}

Values import_sequence_pool(const OpNode& n) {
  const SequencePool type = sequence_pool_named(n.text("pooltype", "AVERAGE"));
  Values results = {sequence_pool(n.input("X"), type, n.real("pad_value", 0))};
  if (type == SequencePool::max) results.push_back(sequence_max_index(n.input("X")));
  return results;
}

Value import_sequence_mask(const OpNode& n) {
  const Value lengths = cast(n.input("X"), DType::i64);
  const Indices given = n.has("maxlen") ? n.indices("maxlen") : Indices{-1};
  if (given.size() != 1) fail<ShapeError>("maxlen must be one number, not {}", given.size());
  Dim width = given[0];
  // A negative width stands for the longest.
  if (lang::is_computed(width) || !decide_at_most(0, width)) {
    const Value longest = maximum(reduce(Combine::max, lengths, all_axes(lengths)), 0);
    const Value asked = size_value(width);
    width = computed_sizes(width.constant() ? longest : select(asked < 0, longest, asked))[0];
  }
  const Value steps = iota({width});
  return cast(steps < unsqueeze(lengths, {-1}), n.dtype("out_dtype", DType::i64));
}

}  // namespace

Entries sequence_operators() {
  return {
      {"crf_decoding", "Emission Transition Label Length", "ViterbiPath", "", import_crf_decoding},
      {"fusion_gru", "X WeightX WeightH Bias H0", "Hidden",
       "is_reverse origin_mode gate_activation activation use_seq", import_fusion_gru},
      {"gru", "Input Weight Bias H0", "Hidden", "is_reverse origin_mode gate_activation activation",
       import_gru},
      {"multi_gru", "X WeightX WeightH Bias", "Hidden",
       "layers origin_mode gate_activation activation", import_multi_gru},
      {"rnn", "Input PreState WeightList SequenceLength", "Out State",
       "mode input_size hidden_size num_layers is_bidirec dropout_prob seed", import_rnn},
      {"sequence_mask", "X MaxLenTensor:maxlen", "Y", "maxlen out_dtype", import_sequence_mask},
      {"sequence_pool", "X", "Out MaxIndex", "pooltype pad_value", import_sequence_pool},
      {"viterbi_decode", "Input Transition Length", "Scores Path", "include_bos_eos_tag",
       import_viterbi_decode},
  };
}

}  // namespace cinter::paddle
