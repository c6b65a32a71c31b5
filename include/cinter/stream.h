#pragma once

#include <map>
#include <string>

#include "cinter/model.h"

namespace cinter {

/// Runs a model frame by frame, and feeds outputs of each frame to the next. It serves one thread
/// at a time, and any number of streams share a model.
class Stream {
 public:
  /// From an output to the input that it becomes.
  using Ties = std::map<std::string, std::string, std::less<>>;

  /// A tied input starts as its tensor in `initial`, or else as its default, or else as zeros with
  /// 1 for each open size.
  /// Any other input in `initial` keeps that value, so frames can leave it out.
  Stream(const Model& model, Ties ties, const Tensors& initial = {});

  /// Returns the outputs that are not tied. An input in `frame` wins over the stream's own. If it
  /// throws, the state is as it was.
  Tensors run(const Tensors& frame);
  /// Writes into `outputs`, as `Context::run` does. Once the sizes settle, it allocates nothing.
  void run(const Tensors& frame, Tensors& outputs);

  /// Goes back to the initial state.
  void reset();
  /// The inputs that the stream will give the next frame. As `initial`, they resume it elsewhere.
  const Tensors& state() const { return state_; }

  const Ties& ties() const { return ties_; }
  Context& context() { return context_; }

 private:
  void gather(const Tensors& frame);
  void exchange(Tensors& outputs);

  Context context_;
  Ties ties_;
  Tensors defaults_, initial_, state_;
  /// The maps of a run, which are kept for their memory.
  Tensors inputs_, results_;
};

}  // namespace cinter
