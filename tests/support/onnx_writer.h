// Writes small ONNX files.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "tests/support/support.h"

namespace cinter::test {

class OnnxWriter {
 public:
  using Attribute =
      std::variant<int64_t, float, std::string, Ints, std::vector<std::string>, Tensor>;
  using Attributes = std::map<std::string, Attribute>;
  using Names = std::vector<std::string>;

  explicit OnnxWriter(int64_t opset = 20);
  ~OnnxWriter();

  /// Each of these returns the names of its results.
  std::string input(const std::string& name, DType dtype, const Shape& shape);
  std::string constant(const Tensor& tensor);
  std::string op(const std::string& kind, const Names& inputs, const Attributes& attributes = {});
  Names ops(const std::string& kind, size_t results, const Names& inputs,
            const Attributes& attributes = {});
  void output(const std::string& value, const std::string& name = "y");

  std::string bytes() const;
  /// Saves the model, and loads it with the tests' options unless others are given.
  Model load(const Options& with = options()) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cinter::test
