#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "cinter/arguments.h"
#include "cinter/attributes.h"
#include "cinter/model.h"
#include "cinter/value.h"

namespace cinter {

struct CustomOp;

/// Builds a graph, with CINN's operators. Each call infers the shape and dtype of its result, and
/// throws `ShapeError` on misuse. Operands must share a dtype, a negative axis counts from the end,
/// and an optional operand is left out as `{}`.
///
/// The sequence operators take ragged rows. A value has the offsets of the inputs that its rows
/// came from, so they pass through every row-wise operator. Any other value is one sequence. A run
/// fails if the rows of inputs with different offsets meet.
class NetBuilder {
 public:
  using Ints = std::vector<int64_t>;

  explicit NetBuilder(std::string name = "net");
  NetBuilder(NetBuilder&& other) noexcept;
  NetBuilder& operator=(NetBuilder&& other) noexcept;
  ~NetBuilder();

  /// The program that computes these outputs. The builder can go on being used.
  Program build(const std::vector<std::pair<std::string, Value>>& outputs) const;
  /// As in CINN: the outputs are the results that have a name or that no other call has read. The
  /// latter are called "var_0", "var_1" and so on.
  Program build() const;

#include "cinter/net_builder_methods.inc"

  /// The results of an operator of your own. See cinter/custom_op.h.
  Values custom(const CustomOp& op, const Values& operands);

  // CINN's forms of some calls. `force_cpu`, `infer_flags` and `data_format` change no result.

  Value create_input(const std::string& dtype, const DimList& shape, const std::string& name);
  Value cast(const Value& x, const std::string& dtype);
  Value bitcast_convert(const Value& x, const std::string& dtype);
  Value arange(Scalar start, Scalar stop, Scalar step, const std::string& dtype);
  Value one_hot(const Value& indices, const Value& on_value, const Value& off_value, int64_t depth,
                int axis, const std::string& dtype);
  Value gaussian_random(const DimList& shape, double mean, double std, int64_t seed,
                        const std::string& dtype);
  Value uniform_random(const DimList& shape, double min, double max, int64_t seed,
                       const std::string& dtype, int64_t diag_num = 0, int64_t diag_step = 0,
                       double diag_val = 1);
  Value randint(const DimList& shape, int64_t min, int64_t max, int64_t seed,
                const std::string& dtype);
  Value fill_constant(const DimList& shape, const std::variant<Scalar, std::string>& value,
                      const std::string& name, const std::string& dtype, bool force_cpu = false);
  /// A `name` that is a dtype's stands for that dtype.
  template <std::convertible_to<std::string_view> Text, std::same_as<bool> Flag = bool>
  Value fill_constant(const DimList& shape, const std::variant<Scalar, std::string>& value,
                      const Text& name, Flag /*force_cpu*/ = false) {
    return fill_named(shape, value, std::string(name));
  }
  /// Without a dtype, it has that of the numbers.
  template <class Literal>
    requires kIsLiteral<Literal>
  Value constant(const Literal& value, const std::string& name = "",
                 const std::string& dtype = "") {
    return constant_named(stacked(value), name, dtype);
  }
  Value slice(const Value& x, const IntList& axes, const IntList& starts, const IntList& ends,
              const IntList& infer_flags, const IntList& strides, const IntList& decrease_axis);
  /// Both modes, "fast" and "accurate", subtract the maximum.
  Value softmax(const Value& x, const IntList& axes, const std::string& mode,
                const std::string& data_format = "AnyLayout");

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

  /// What one of two functions builds, by the one boolean in `pred`. A run computes only that one.
  /// Their results must agree in dtype and rank, and each run decides the sizes that differ.
  Values cond(const Value& pred, const std::function<Values()>& true_fn,
              const std::function<Values()>& false_fn);

  /// Replaces `loop_vars` by what `body` makes of them, for as long as `cond` holds, and returns
  /// the last. Their sizes may change. Both functions build with this builder, and are called a few
  /// times, until it is clear which sizes change.
  Values while_loop(const std::function<Value(const Values&)>& cond,
                    const std::function<Values(const Values&)>& body, const Values& loop_vars);

 private:
  friend class GraphMatcher;
  struct State;

  Value fill_named(const Shape& shape, const std::variant<Scalar, std::string>& value,
                   const std::string& name);
  Value constant_named(const Tensor& tensor, const std::string& name, const std::string& dtype);
  static Tensor stacked(Scalar number) { return Tensor::scalar(number); }
  static Tensor stacked(const std::vector<Tensor>& parts);
  template <class Literal>
  static Tensor stacked(const std::vector<Literal>& list) {
    if constexpr (Arithmetic<Literal>) {
      return Tensor::from({std::ssize(list)}, list);
    } else {
      std::vector<Tensor> parts;
      parts.reserve(list.size());
      for (const Literal& part : list) parts.push_back(stacked(part));
      return stacked(parts);
    }
  }

  /// Runs `function` as the operator `op` of this builder, which by default is the calling method.
  template <class Function>
  auto call(Function function, const char* op = __builtin_FUNCTION());

  std::unique_ptr<State> state_;
};

}  // namespace cinter
