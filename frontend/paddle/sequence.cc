#include "frontend/paddle/node.h"
#include "hlir/ops/decoding.h"
#include "hlir/ops/gru.h"
#include "hlir/ops/shape.h"

namespace cinter::paddle {

using namespace hlir;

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

Value import_crf_decoding(const OpNode& n) {
  const Value emission = n.input("Emission");
  return unsqueeze(crf_decoding(Sequences::of(emission), emission, n.input("Transition")), {1});
}

}  // namespace

Rows sequence_operators() {
  return {
      {"gru", "Input Weight Bias H0", "Hidden", "is_reverse origin_mode gate_activation activation",
       import_gru},
      {"crf_decoding", "Emission Transition", "ViterbiPath", "", import_crf_decoding},
  };
}

}  // namespace cinter::paddle
