#include "cinter/stream.h"

#include "frontend/run/ties.h"
#include "runtime/support.h"

namespace cinter {
namespace {

/// Assigning this allocates nothing, unlike making another.
const Tensor kNothing;

}  // namespace

Stream::Stream(const Model& model, Ties ties, const Tensors& initial)
    : context_(model),
      ties_(std::move(ties)),
      defaults_(model.defaults()),
      initial_(frontend::initial_state(model.inputs(), defaults_, model.output_names(), ties_,
                                       initial)) {
  for (const TensorInfo& input : model.inputs()) inputs_[input.name];
  for (const std::string& name : model.output_names()) results_[name];
  for (const auto& [name, tensor] : initial_) inputs_[name];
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
  // Of the inputs with a default, the model gets those that this frame or the stream has.
  std::erase_if(inputs_, [&](const auto& entry) {
    const std::string& name = entry.first;
    return defaults_.contains(name) && !frame.contains(name) && !state_.contains(name);
  });
  for (const auto& [name, tensor] : frame) {
    if (defaults_.contains(name)) inputs_[name];
    if (!inputs_.contains(name))
      frontend::refuse_name("input", name,
                            transformed(inputs_, [](const auto& each) { return each.first; }));
  }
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
