// Writes small Paddle models as ProgramDesc files.
#pragma once

#include <map>
#include <variant>

#include "tests/support/support.h"

namespace cinter::test {

class PaddleWriter {
 public:
  using Names = std::vector<std::string>;
  using Slots = std::map<std::string, Names>;
  /// As in Paddle, real numbers are stored as float32.
  using Attribute = std::variant<bool, int, int64_t, double, std::string, Ints, Reals>;
  using Attributes = std::map<std::string, Attribute>;

  /// -1 is a size that each run decides. A `lod_level` of 1 declares the input ragged.
  PaddleWriter& input(const std::string& name, DType dtype, const Ints& dims, int lod_level = 0);
  PaddleWriter& parameter(const std::string& name, const Tensor& value);
  /// Such as `op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"y"}}}, {{"x_num_col_dims", 1}})`.
  PaddleWriter& op(const std::string& type, const Slots& inputs, const Slots& outputs,
                   const Attributes& attributes = {});
  PaddleWriter& output(const std::string& name);
  PaddleWriter& op_version(const std::string& type, int version);

  /// The bytes of the program's file, and of the combined parameter file.
  std::string program() const;
  std::string combined_parameters() const;

  /// `__model__` and a file for each parameter. Returns the folder's path.
  std::filesystem::path write_folder(const TemporaryFolder& folder) const;
  /// `model.pdmodel` and `model.pdiparams`. Returns the path of the first.
  std::filesystem::path write_pdmodel(const TemporaryFolder& folder) const;
  /// Writes the files and reads them back.
  Program read(const ReadOptions& options = {}) const;

  /// Paddle's number for it, as `dtype` attributes hold it.
  static int code_of(DType dtype);

 private:
  struct Input {
    std::string name;
    DType dtype;
    Ints dims;
    int lod_level;
  };
  struct Op {
    std::string type;
    Slots inputs, outputs;
    Attributes attributes;
  };

  std::vector<Input> inputs_;
  std::map<std::string, Tensor> parameters_;
  std::vector<Op> ops_;
  Names outputs_;
  std::map<std::string, int> versions_;
};

}  // namespace cinter::test
