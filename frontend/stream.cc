#include "cinter/stream.h"

#include "runtime/support.h"

namespace cinter {
namespace {

/// Assigning this allocates nothing, unlike making another.
const Tensor kNothing;

void require_among(const Tensors& known, const std::string& name, const char* kind) {
  if (known.contains(name)) return;
  fail<InputError>(
      "unknown {0} \"{1}\"; the model's {0}s are {2}", kind, name,
      join(transformed(known, [](const auto& entry) { return '"' + entry.first + '"'; })));
}

}  // namespace

Stream::Stream(const Model& model, Ties ties, const Tensors& initial)
    : context_(model), ties_(std::move(ties)) {
  for (const TensorInfo& input : model.inputs()) inputs_[input.name];
  for (const std::string& name : model.output_names()) results_[name];
  for (const auto& [output, input] : ties_) {
    require_among(results_, output, "output");
    require_among(inputs_, input, "input");
    const TensorInfo& info = *std::ranges::find(model.inputs(), input, &TensorInfo::name);
    const auto shape =
        transformed(info.shape, [](const Dim& dim) { return dim.constant().value_or(1); });
    if (!initial_.emplace(input, Tensor(info.dtype, shape)).second) {
      fail<InputError>("two outputs are tied to input \"{}\"", input);
    }
  }
  for (const auto& [name, tensor] : initial) {
    require_among(inputs_, name, "input");
    initial_[name] = tensor.clone();
  }
  reset();
}

// A tensor that another shares is never written, so `initial_` needs no copy.
void Stream::reset() { state_ = initial_; }

Tensors Stream::run(const Tensors& frame) {
  Tensors outputs;
  run(frame, outputs);
  return outputs;
}

void Stream::run(const Tensors& frame, Tensors& outputs) {
  const auto hand_back = [&] {
    exchange(outputs);
    for (auto& [name, tensor] : inputs_) tensor = kNothing;
  };
  exchange(outputs);
  try {
    gather(frame);
    context_.run(inputs_, results_);
  } catch (...) {
    hand_back();
    throw;
  }
  hand_back();
  // The old state's memory takes the state after next.
  for (const auto& [output, input] : ties_) std::swap(results_[output], state_[input]);
}

void Stream::gather(const Tensors& frame) {
  for (const auto& [name, tensor] : frame) require_among(inputs_, name, "input");
  for (auto& [name, tensor] : inputs_) {
    const Tensors& giver = frame.contains(name) ? frame : state_;
    const auto found = giver.find(name);
    if (found == giver.end()) fail<InputError>("input \"{}\" is missing", name);
    tensor = found->second;
  }
}

void Stream::exchange(Tensors& outputs) {
  for (auto& [name, tensor] : results_) {
    if (!ties_.contains(name)) std::swap(tensor, outputs[name]);
  }
}

}  // namespace cinter
