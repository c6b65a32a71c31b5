#pragma once

#include "cinter/model.h"
#include "hlir/tracing/stacking.h"
#include "hlir/tracing/trace.h"

namespace cinter::frontend {

/// What stands behind a `Program`.
struct Source {
  /// The file or the builder, for messages.
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<std::string> outputs;
  /// Builds the graph in the current trace, and returns its outputs.
  std::function<std::vector<hlir::Output>()> trace;
  /// Whether tracing again, with a sample of the inputs, may give a graph that serves them.
  bool adapts;
  /// As a Paddle file records them.
  std::map<std::string, int> op_versions = {};
  /// The files that it was read from and a digest of their bytes. Both are empty for a builder's.
  std::vector<std::filesystem::path> files;
  std::string digest;
  /// The inputs that a run may leave out. A trace declares those that its sample has, after the
  /// others and in this order.
  Tensors defaults = {};
  Metadata metadata = {};
  /// If set, the code advances many streams at once. `trace` still builds the graph of one.
  std::optional<hlir::Stacking> stacking = std::nullopt;
};

/// The program for many streams.
inline Program stacked(const Program& program, hlir::Stacking stacking) {
  auto source = std::make_shared<Source>(program.source());
  source->stacking = std::move(stacking);
  // The function holds the whole model, which needs no second copy.
  source->trace = [program] { return program.source().trace(); };
  return Program(std::move(source));
}

}  // namespace cinter::frontend
