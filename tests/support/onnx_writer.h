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

  /// `prefix` starts the names that it makes, which sets an inner graph's apart.
  explicit OnnxWriter(int64_t opset = 20, std::string prefix = "");
  ~OnnxWriter();

  /// Each of these returns the names of its results.
  std::string input(const std::string& name, DType dtype, const Shape& shape);
  std::string constant(const Tensor& tensor);
  /// An initializer that is an input too.
  std::string input_with_default(const std::string& name, const Tensor& tensor);
  std::string op(const std::string& kind, const Names& inputs, const Attributes& attributes = {});
  Names ops(const std::string& kind, size_t results, const Names& inputs,
            const Attributes& attributes = {});
  /// Gives the newest node of that kind a graph as an attribute.
  void attach(const std::string& kind, const std::string& attribute, const OnnxWriter& body);
  void output(const std::string& value, const std::string& name = "y");

  std::string bytes() const;
  /// Saves the model, and loads it with the tests' options unless others are given.
  Model load(const Options& with = options()) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A model with the nodes of each of its graphs and functions in a random order.
std::string with_shuffled_nodes(const std::string& bytes, Random& random);

}  // namespace cinter::test
