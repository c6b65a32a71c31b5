#include <map>

#include "lang/commands/definitions.h"

namespace cinter::lang {
namespace {

/// Keeps every read inside its buffer: by clamping in a branch of a select, else by a check.
class ReadGuard {
 public:
  Expr operator()(const Expr& expr) {
    if (const auto found = done_.find(expr.node().get()); found != done_.end())
      return found->second;
    std::vector<Expr> operands;
    for (const Expr& operand : operands_of(expr)) {
      const bool is_branch = is_op(expr, ScalarOp::select) && !operands.empty();
      operands.push_back(is_branch ? clamp_(operand) : (*this)(operand));
    }
    return done_.emplace(expr.node().get(), rebuild(expr, std::move(operands))).first->second;
  }

 private:
  Expr rebuild(const Expr& expr, std::vector<Expr> operands) {
    if (const auto* op = as<ScalarOp>(expr)) return apply(*op, std::move(operands), expr.dtype());
    if (const auto* over = as<Reduction>(expr))
      return reduce(over->combine, over->axes, operands[0]);
    return check_(expr);
  }

  static std::optional<Expr> confine(const Load& load, bool clamp) {
    std::vector<Index> indices = load.indices;
    for (size_t d = 0; d < indices.size(); ++d) {
      const Dim& size = load.buffer.shape()[d];
      const std::string message =
          fmt::format("subscript {} of {} is {{}}, outside [0, {})", d, load.buffer.name(), size);
      indices[d] = clamp ? max(min(indices[d], size - 1), 0)
                         : as_index(check(indices[d], {0, size - 1, message}), size);
    }
    return load.buffer.at(indices);
  }

  Substitution clamp_{[](const Load& load) { return confine(load, true); }};
  Substitution check_{[](const Load& load) { return confine(load, false); }};
  std::map<const ExprNode*, Expr> done_;
};

/// A read is clamped to an element that exists, so a buffer with none must not be read at all.
void require_elements(Definitions& definitions, const Stage& stage, const Read& read) {
  Index runs = 1;
  for (const Loop& loop : stage.loops) runs = min(runs, loop.axis.extent());
  for (const Axis& axis : read.around) runs = min(runs, upper_bound(axis.extent()));
  for (const Dim& dim : read.load.buffer.shape()) {
    if (provably_nonnegative(dim - runs)) continue;
    definitions.guards.push_back(
        {dim - runs, Guard::Test::nonnegative,
         fmt::format("{} reads {}, which is empty", stage.name(), read.load.buffer.name())});
  }
}

/// Adds a stage that a user wrote, once it is known to mention only what it may.
void add_stage(Definitions& definitions, Stage stage, size_t position) {
  std::vector<SymbolId> known;
  for (const Buffer& input : definitions.inputs) {
    for (const Dim& dim : input.shape()) append(known, symbols_in(dim));
  }
  const auto is_no_size = [sizes = known](const Atom& atom) {
    return atom->data || (atom->limit && !contains(sizes, atom->id));
  };
  for (const Loop& loop : stage.loops) {
    if (std::ranges::count(stage.loops, loop.handle, &Loop::handle) > 1) {
      fail<ShapeError>("{}: the axis {} appears twice", stage.name(), loop.handle);
    }
    if (any_atom({loop.axis.extent()}, is_no_size)) {
      fail<ShapeError>("{}: the extent of {} is not a size", stage.name(), loop.handle);
    }
    known.push_back(id_of(loop.axis));
  }
  if (const auto axis = axis_inside_itself(stage))
    fail<ShapeError>("{}: the axis {} appears twice; a reduction needs its own", stage.name(),
                     *axis);
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    for_each_atom(indices_in(expr), [&](const Atom& atom) {
      if (atom->kind != AtomNode::Kind::symbol || contains(known, atom->id)) return;
      if (contains(around, index_of(atom))) return;
      fail<ShapeError>("{}: {} is neither one of its axes nor a size of an input", stage.name(),
                       atom->name);
    });
  });
  std::vector<Stage>& stages = definitions.nest.stages;
  for (const Read& read : reads_of(stage)) {
    const Buffer& source = read.load.buffer;
    const auto writer =
        std::ranges::find_if(stages, [&](const Stage& s) { return s.writes(source); });
    if (writer == stages.end() && !contains(definitions.inputs, source)) {
      fail<ShapeError>("{} reads {}, which is not part of {}", stage.name(), source.name(),
                       definitions.name);
    }
    const bool same_scan = writer != stages.end() && !writer->loops.empty() &&
                           writer->loops[0].is_time && stage.depth_of(writer->loops[0].axis);
    const bool too_early =
        writer != stages.end() && std::cmp_greater_equal(writer - stages.begin(), position);
    if ((same_scan && source.node()->window == 0) || too_early) {
      fail<ShapeError>("{} reads {} before its scan has ended", stage.name(), source.name());
    }
  }
  for (const Read& read : reads_of(stage)) require_elements(definitions, stage, read);
  stages.insert(stages.begin() + static_cast<ptrdiff_t>(position), std::move(stage));
}

/// A stage of a step: inside the time loop, storing into `buffer` at `time`.
Stage step_stage(const Axis& loop, const Buffer& buffer, const Index& time,
                 const std::vector<Axis>& axes, const Expr& value) {
  Stage stage{loops_over(axes), {{buffer, as_indices(axes), ReadGuard()(value)}}};
  stage.loops.insert(stage.loops.begin(), Loop{.axis = loop, .is_time = true});
  stage.stores[0].indices.insert(stage.stores[0].indices.begin(), time);
  return stage;
}

bool in_scan(const Stage& stage, const Axis& time) {
  return !stage.loops.empty() && stage.loops[0].axis == time;
}

}  // namespace

Function::Function(std::string name) : Function(Definitions{std::move(name), {}}) {}
Function::Function(Definitions definitions)
    : definitions_(std::make_shared<Definitions>(std::move(definitions))) {}

Buffer Function::input(std::string name, DType dtype, Shape shape) {
  for (const Dim& dim : shape) {
    const Atom atom = atom_of(dim);
    const bool is_size = atom && atom->kind == AtomNode::Kind::symbol && !atom->limit;
    if (!is_size && dim.constant().value_or(-1) < 0) {
      fail<ShapeError>("input {}: {} is neither a size nor the name of one", name, dim);
    }
  }
  if (std::ranges::count(definitions_->inputs, name, &Buffer::name) > 0) {
    fail<ShapeError>("there is already an input named {}", name);
  }
  return definitions_->inputs.emplace_back(make_buffer(std::move(name), dtype, std::move(shape)));
}

Buffer Function::compute(std::string name, const std::vector<Axis>& axes, const Expr& value) {
  Buffer buffer = make_buffer(std::move(name), value.dtype(), extents_of(axes));
  add_stage(*definitions_, pointwise_stage(buffer, axes, ReadGuard()(value)),
            definitions_->nest.stages.size());
  return buffer;
}

Buffer Function::reduce(std::string name, const std::vector<Axis>& axes, Combine combine,
                        std::vector<Axis> over, const Expr& value) {
  return compute(std::move(name), axes, lang::reduce(combine, std::move(over), value));
}

Buffer Function::scan(const Axis& time, Direction direction,
                      const std::function<Buffer(Step&)>& define) {
  Definitions extended = *definitions_;
  const auto first = static_cast<ptrdiff_t>(extended.nest.stages.size());
  Step step(extended, time,
            direction == Direction::forward ? Index(time) : time.extent() - 1 - time);
  Buffer result = define(step);
  std::vector<Stage>& stages = extended.nest.stages;
  if (std::ssize(definitions_->nest.stages) != first)
    fail<ShapeError>("inside a scan, define buffers through its step");
  // A second scan may use the same axis, and must not share the loop.
  const Axis own(time.str(), time.extent());
  Substitution renaming;
  renaming.bind(time, own);
  for (Stage& stage : std::span(stages).subspan(first)) {
    if (in_scan(stage, time)) {
      stage.loops[0].axis = own;
      stage.substitute(renaming);
    } else if (&stages[extended.stage_of(stage.stores[0].buffer)] == &stage) {
      fail<ShapeError>("the state {} is never updated", stage.name());
    }
  }
  *definitions_ = std::move(extended);
  return result;
}

Step::Step(Definitions& definitions, Axis time, Index position)
    : definitions_(definitions), time_(std::move(time)), position_(std::move(position)) {}

Buffer Step::state(std::string name, const std::vector<Axis>& axes, const Expr& initial) {
  const Buffer one_step = make_buffer(std::move(name), initial.dtype(), extents_of(axes));
  const Buffer state = step_buffer(*one_step.node(), time_.extent() + 1, 2);
  Stage stage = pointwise_stage(state, axes, ReadGuard()(initial));
  stage.stores[0].indices.insert(stage.stores[0].indices.begin(), 0);
  const auto& stages = definitions_.nest.stages;
  const auto body = std::ranges::find_if(stages, [&](const Stage& s) { return in_scan(s, time_); });
  add_stage(definitions_, std::move(stage), body - stages.begin());
  return Buffer(state.node(), {time_});
}

Buffer Step::compute(std::string name, const std::vector<Axis>& axes, const Expr& value) {
  const Buffer one_step = make_buffer(std::move(name), value.dtype(), extents_of(axes));
  const Buffer buffer = step_buffer(*one_step.node(), time_.extent(), 1);
  Stage stage = step_stage(time_, buffer, time_, axes, value);
  unshare_loops(stage, 1);
  add_stage(definitions_, std::move(stage), definitions_.nest.stages.size());
  return Buffer(buffer.node(), {time_});
}

Buffer Step::update(const Buffer& state, const std::vector<Axis>& axes, const Expr& value) {
  const auto& stages = definitions_.nest.stages;
  const auto writers =
      std::ranges::count_if(stages, [&](const Stage& s) { return s.writes(state); });
  if (state.node()->window != 2 || writers != 1) {
    fail<ShapeError>("{} is not a state that awaits its update", state.name());
  }
  Shape shape = extents_of(axes);
  if (!std::ranges::equal(shape, std::span(state.shape()).subspan(1)) ||
      value.dtype() != state.dtype()) {
    fail<ShapeError>("the update of {} is {}[{}], unlike the state", state.name(), value.dtype(),
                     join(shape));
  }
  shape.insert(shape.begin(), time_.extent());
  Buffer history = make_buffer(state.name(), state.dtype(), shape);
  Stage stage = step_stage(time_, Buffer(state.node()), time_ + 1, axes, value);
  stage.stores.push_back({history, stage.stores[0].indices, stage.stores[0].value});
  stage.stores[1].indices[0] = position_;
  unshare_loops(stage, 1);
  add_stage(definitions_, std::move(stage), stages.size());
  return history;
}

}  // namespace cinter::lang
