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
    : context_(model), ties_(std::move(ties)), defaults_(model.defaults()) {
  for (const TensorInfo& input : model.inputs()) inputs_[input.name];
  for (const std::string& name : model.output_names()) results_[name];
  const auto start_of = [&](const std::string& input) {
    if (defaults_.contains(input)) return defaults_.at(input);
    require_among(inputs_, input, "input");
    const TensorInfo& info = *std::ranges::find(model.inputs(), input, &TensorInfo::name);
    return Tensor(info.dtype, transformed(info.shape, [](const Dim& dim) {
                    return dim.constant().value_or(1);
                  }));
  };
  for (const auto& [output, input] : ties_) {
    require_among(results_, output, "output");
    if (!initial_.emplace(input, start_of(input)).second) {
      fail<InputError>("two outputs are tied to input \"{}\"", input);
    }
  }
  for (const auto& [name, tensor] : initial) {
    if (!defaults_.contains(name)) require_among(inputs_, name, "input");
    initial_[name] = tensor.clone();
  }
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
    require_among(inputs_, name, "input");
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
