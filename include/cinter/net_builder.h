#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cinter/attributes.h"
#include "cinter/model.h"
#include "cinter/value.h"

namespace cinter {

/// Builds a graph. Each call infers the shape and dtype of its result, and throws `ShapeError` on
/// misuse. Operands must share a dtype, a negative axis counts from the end, and an optional
/// operand is left out as `{}`.
///
/// The sequence operators take ragged rows. A value has the offsets of the input whose first dim it
/// still has, so they pass through every row-wise operator. Any other value is one sequence.
class NetBuilder {
 public:
  using Ints = std::vector<int64_t>;

  explicit NetBuilder(std::string name = "net");
  NetBuilder(NetBuilder&& other) noexcept;
  NetBuilder& operator=(NetBuilder&& other) noexcept;
  ~NetBuilder();

  /// A name among the dims, as in `{"batch", 128}`, is a size that each run decides.
  Value create_input(DType dtype, Shape shape, const std::string& name);
  /// Keeps a copy of the tensor.
  Value constant(const Tensor& tensor);

  /// The program that computes these outputs. The builder can go on being used.
  Program build(const std::vector<std::pair<std::string, Value>>& outputs) const;

  // Elementwise. With an `axis`, dim 0 of the operand of lower rank meets that dim of the other.
  // Otherwise they broadcast as in NumPy.
  Value add(const Value& x, const Value& y, int axis = -1);
  Value subtract(const Value& x, const Value& y, int axis = -1);
  Value multiply(const Value& x, const Value& y, int axis = -1);
  /// Integers round toward zero, and a divisor of 0 fails the run.
  Value divide(const Value& x, const Value& y, int axis = -1);
  Value scale(const Value& x, double scale = 1, double bias = 0, bool bias_after_scale = true);
  Value cast(const Value& x, DType dtype);

  // Activations.
  Value activation(const Value& x, const Activation& activation);
  Value relu(const Value& x) { return activation(x, Activation::relu()); }
  Value sigmoid(const Value& x) { return activation(x, Activation::sigmoid()); }
  Value tanh(const Value& x) { return activation(x, Activation::tanh()); }
  Value mish(const Value& x, double threshold = 20) {
    return activation(x, Activation::mish(threshold));
  }

  // Shapes.
  /// A 0 keeps that dim of x, and one -1 takes what remains.
  Value reshape(const Value& x, const Shape& shape);
  /// Dim `d` of the result is dim `axis[d]` of x.
  Value transpose(const Value& x, const Ints& axis);
  Value concat(const Values& parts, int axis = 0);

  // Products and lookups.
  Value matmul(const Value& x, const Value& y, bool trans_x = false, bool trans_y = false,
               double alpha = 1);
  /// Sees each operand as a matrix whose rows are its first dims. With `is_infer`, y is transposed.
  Value mul(const Value& x, const Value& y, int x_num_col_dims = 1, int y_num_col_dims = 1,
            bool is_infer = false);
  Value fc(const Value& x, const Value& weight, const Value& bias = {}, int in_num_col_dims = 1,
           const Activation& activation = {});
  /// The last dim of `ids` is 1, and becomes the table's width. `padding_idx` gives a row of zeros.
  Value lookup_table(const Value& table, const Value& ids, int64_t padding_idx = -1);
  /// Appends the table's width to the dims of `ids`.
  Value lookup_table_v2(const Value& table, const Value& ids, int64_t padding_idx = -1);

  // Sequences. A recurrent weight is declared [D, 3D], but holds a [D, 2D] block for the update and
  // reset gates and then a [D, D] block for the candidate.
  /// `input` is already projected, to [rows, 3D].
  Value gru(const Value& input, const Value& weight, const Value& bias = {}, const Value& h0 = {},
            const GruOptions& options = {});
  Value fusion_gru(const Value& x, const Value& weight_x, const Value& weight_h,
                   const Value& bias = {}, const Value& h0 = {}, const GruOptions& options = {});
  /// Stacked bidirectional layers. The lists hold each layer's forward and then its reverse tensor.
  Value multi_gru(const Value& x, const Values& weight_x, const Values& weight_h,
                  const Values& bias = {}, bool origin_mode = false);
  /// The best tag for each row, as int64 [rows, 1]. `transition` is [tags + 2, tags]: the start
  /// scores, the end scores, and then the score of each tag after each.
  Value crf_decoding(const Value& emission, const Value& transition);

  struct StepResults {
    Values states, outputs;
  };
  using Step = std::function<StepResults(const Values& inputs, const Values& states)>;

  /// A recurrence of your own over ragged `inputs`. `step` is called once, with a row of each input
  /// and state for every sequence, and builds the next states and the outputs with this builder.
  /// An initial state has a row for each sequence, or one for all. Returns the final states, and
  /// the outputs with the rows of the inputs.
  StepResults scan(const Values& inputs, const Values& initial_states, const Step& step,
                   bool reverse = false);

 private:
  struct State;
  /// Runs `function` as the operator `op` of this builder.
  template <class Function>
  auto call(const char* op, Function function);

  std::unique_ptr<State> state_;
};

}  // namespace cinter
