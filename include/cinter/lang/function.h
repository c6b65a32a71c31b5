#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cinter/lang/expr.h"

namespace cinter::lang {

struct Definitions;

enum class Direction { forward, reverse };

/// One step of a scan, while it is being defined. Its buffers have no subscript for time.
class Step {
 public:
  /// Where the step lies along the scanned axis, counting down in a reverse scan.
  const Index& position() const { return position_; }

  /// A state that starts as `initial`. Reading it gives its value before this step.
  Buffer state(std::string name, const std::vector<Axis>& axes, const Expr& initial);

  /// A value that lives for this step.
  Buffer compute(std::string name, const std::vector<Axis>& axes, const Expr& value);

  /// Sets a state for the next step. Returns its new value at every step, with the position as the
  /// first subscript, for use after the scan.
  Buffer update(const Buffer& state, const std::vector<Axis>& axes, const Expr& value);

 private:
  friend class Function;
  Step(Definitions& definitions, Axis time, Index position);

  Definitions& definitions_;
  Axis time_;
  Index position_;
};

/// Says what to compute. A `Schedule` then says how.
///
/// A read that may lie outside its buffer fails the run if it does, except in a branch of a
/// `select`, where it gives an unspecified element, so that padding can be written with one.
class Function {
 public:
  explicit Function(std::string name);
  explicit Function(Definitions definitions);

  /// Open sizes in `shape` take their values from the tensors that a run is given.
  Buffer input(std::string name, DType dtype, Shape shape);

  /// A buffer that holds `value` at each point of `axes`.
  Buffer compute(std::string name, const std::vector<Axis>& axes, const Expr& value);

  /// A buffer that holds `value` combined over `over`, whose loops a schedule can move.
  Buffer reduce(std::string name, const std::vector<Axis>& axes, Combine combine,
                std::vector<Axis> over, const Expr& value);

  /// A recurrence along `time`. `define` declares the states and updates each once. Its result is
  /// returned.
  Buffer scan(const Axis& time, Direction direction, const std::function<Buffer(Step&)>& define);

 private:
  friend class Schedule;
  std::shared_ptr<Definitions> definitions_;
};

}  // namespace cinter::lang
