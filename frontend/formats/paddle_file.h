// A Paddle inference model as plain structs.
#pragma once

#include <set>

#include "cinter/model.h"
#include "frontend/formats/attributes.h"

namespace cinter::formats {

struct PaddleOp;
/// Variables have one name in all blocks, so an op may read and write those of the blocks around.
using PaddleBlock = std::vector<PaddleOp>;

struct PaddleOp {
  using Slots = std::map<std::string, std::vector<std::string>>;

  std::string type;
  /// The variables in each slot. A variable may be written more than once. An attribute that a
  /// tensor gives is an input slot of its name.
  Slots inputs, outputs;
  Attributes attributes;
  /// A `while` has its body. A `conditional_block` has one for true and one for false. What they
  /// read and write is not in the slots.
  std::vector<PaddleBlock> blocks;
};

inline PaddleOp assignment(const std::string& from, const std::string& to) {
  return {"assign", {{"X", {from}}}, {{"Out", {to}}}};
}

struct PaddleModel {
  std::vector<TensorInfo> inputs;
  std::vector<std::string> outputs;
  /// Without the feeds and fetches.
  PaddleBlock ops;
  /// As declared. `read_parameters` fills in their values.
  std::map<std::string, TensorInfo> declared_parameters;
  std::map<std::string, Tensor> parameters;
  /// The variables declared with the shape [1], which Paddle gave scalars before it had rank 0.
  std::set<std::string> unit_vectors;
  /// How many times each op's definition had changed when the file was written.
  std::map<std::string, int> op_versions;
};

/// A `__model__` or `.pdmodel` file.
PaddleModel parse_program_desc(std::string_view bytes);

/// From one combined file, or from a file for each parameter if `path` is a folder. Only a file
/// that `is_given` by the user may be a link to anywhere.
void read_parameters(PaddleModel& model, const std::filesystem::path& program,
                     const std::filesystem::path& path, bool is_given);

/// From the contents of a combined file.
void parse_parameters(PaddleModel& model, std::string_view bytes);

/// Throws if a block lies within too many others.
void require_shallow_block(int depth);

/// Names each dim below 0 as an open size of its own.
TensorInfo declare_tensor(const std::string& name, DType dtype, const std::vector<int64_t>& dims);

/// As integers if all of them are.
Attribute list_of_numbers(const std::vector<Attribute>& numbers);

/// The names in a list that spaces separate.
std::vector<std::string> words_of(std::string_view list);

/// By Paddle's numbers.
const std::map<int64_t, DType>& paddle_dtypes();
/// From Paddle's number for it. Throws `UnsupportedError` if cinter lacks it.
DType paddle_dtype(int64_t code);

}  // namespace cinter::formats
