// The C that stands around a model's object. A model's names are data: in it they appear only in
// escaped strings and comments, and as identifiers that have lost all but letters and digits.
#pragma once

#include "cinter/stream.h"
#include "frontend/compile/pipeline.h"

namespace cinter::exporting {

/// The prefix of the object's entry points.
constexpr const char* kCodePrefix = "cinter_code";

/// What a library for many streams has beside its stacked code.
struct StreamSetup {
  Stream::Ties ties;
  /// What a new stream holds.
  Tensors initial;
  /// All inputs of a run of one stream, whose sizes every run has.
  Tensors sample;
};

struct CSource {
  std::string header;
  /// It includes the header as "interface.h", and the files "exported.h" and "weights.bin".
  std::string source;
  std::string weights;
};

CSource write_c(const frontend::Artifact& artifact, const frontend::Lowered& lowered,
                const Options& options, const std::string& name,
                const std::optional<StreamSetup>& streams);

}  // namespace cinter::exporting
