#pragma once

#include "frontend/compile/source.h"
#include "frontend/formats/onnx_file.h"

namespace cinter::onnx {

/// `outputs` may name inner tensors. If it is empty, the model's own are used.
frontend::Source import(formats::OnnxModel model, std::vector<std::string> outputs);

}  // namespace cinter::onnx
