// An ONNX file as plain structs.
#pragma once

#include <array>
#include <filesystem>

#include "cinter/model.h"
#include "frontend/formats/attributes.h"

namespace cinter::formats {

struct OnnxNode {
  std::string op, domain, overload, name;
  /// An empty name is an absent operand or an unwanted result.
  std::vector<std::string> inputs, outputs;
  Attributes attributes;
  /// In a function: the attributes that take their values from the caller's, and from which.
  std::map<std::string, std::string> references;
};

struct OnnxInput {
  std::string name;
  /// Unset for anything but a tensor of a dtype that cinter has.
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  /// A sequence, a map or an optional.
  bool is_container = false;
};

struct OnnxGraph {
  std::vector<OnnxInput> inputs;
  /// The initializers that it lists as inputs too, which `inputs` leaves out.
  std::map<std::string, OnnxInput> defaults;
  std::vector<std::string> outputs;
  std::map<std::string, Tensor> initializers;
  /// Each after those that it reads.
  std::vector<OnnxNode> nodes;
};

/// By domain. ONNX's own is "".
using OnnxOpsets = std::map<std::string, int64_t>;

struct OnnxFunction {
  OnnxOpsets opsets;
  Attributes defaults;
  OnnxGraph body;
};

struct OnnxModel {
  OnnxOpsets opsets;
  OnnxGraph graph;
  /// By domain, name and overload.
  std::map<std::array<std::string, 3>, OnnxFunction> functions;
  /// What the file holds that cinter has no type for.
  std::vector<std::string> unsupported;
  Metadata metadata;
};

OnnxModel parse_onnx(std::string_view bytes);
/// Only a path leads to weights in other files.
OnnxModel read_onnx(const std::filesystem::path& path);

/// A `.pb` file of one tensor.
Tensor parse_onnx_tensor(std::string_view bytes);

/// From ONNX's number for it. Throws `UnsupportedError` if cinter lacks it.
DType onnx_dtype(int64_t code);

}  // namespace cinter::formats
