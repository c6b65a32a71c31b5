// What one stream and many have in common.
#pragma once

#include "cinter/stream.h"

namespace cinter::frontend {

/// The inputs that a new stream holds, as `Stream` describes them. Throws `InputError` for a name
/// that the model lacks.
Tensors initial_state(const std::vector<TensorInfo>& inputs, const Tensors& defaults,
                      const std::vector<std::string>& outputs, const Stream::Ties& ties,
                      const Tensors& initial);

/// `kind` is "input" or "output".
[[noreturn]] void refuse_name(const char* kind, const std::string& name,
                              const std::vector<std::string>& known);
std::vector<std::string> names_of(const std::vector<TensorInfo>& inputs);

}  // namespace cinter::frontend
