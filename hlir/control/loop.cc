// A body is traced under hopeful claims about its states. Each trace either bears them all out, or
// gives some up for weaker ones, so that a few traces are enough.
#include "hlir/control/control.h"
#include "hlir/control/counted.h"
#include "hlir/control/forms.h"
#include "hlir/graph/lineage.h"
#include "hlir/graph/rewrite.h"
#include "hlir/tracing/shape_arithmetic.h"

namespace cinter::hlir {
namespace {

/// Each level of nesting multiplies the traces.
constexpr int64_t kMaxTracedNodes = 5'000'000, kMaxTracedSizes = 20'000;

/// So that no counter's formula overflows.
constexpr int64_t kMaxStep = 1024;

/// One tensor of a state.
struct Part {
  Value initial;
  /// How much each dim grows in every iteration, or nothing if it changes in another way.
  std::vector<std::optional<Index>> growth;
};

struct State {
  explicit State(const Value& x) : initial(x) { take(Form::of(x)); }

  void take(Form wider) {
    form = std::move(wider);
    parts = transformed(form.parts_of(initial), [](const Value& x) {
      return Part{x, std::vector<std::optional<Index>>(x.rank(), 0)};
    });
  }

  /// Of one that has a step.
  Value after(const Index& iterations) const {
    return step == 0 ? initial : initial + cast(size_value(iterations * *step), initial.dtype());
  }

  Value initial;
  Form form;
  std::vector<Part> parts;
  /// What every iteration adds to it, if that is a constant. It then needs no memory.
  std::optional<int64_t> step;
  bool had_step = false;
};

/// For a counter that takes a detour, as through floats. For a first guess it is taken to be small,
/// which the next trace puts to the test.
std::optional<int64_t> step_by_arithmetic(const Value& state, const Value& next, bool guesses) {
  if (element_count(state) != 1) return std::nullopt;
  ShapeArithmetic arithmetic;
  if (guesses) arithmetic.bind(state, {lang::computed_size("small", kMaxStep)});
  const auto before = indices_of(arithmetic.evaluate(state));
  const auto after = before ? indices_of(arithmetic.evaluate(next)) : std::nullopt;
  return after ? (after->at(0) - before->at(0)).constant() : std::nullopt;
}

std::optional<int64_t> step_between(const Value& state, const Value& next, bool guesses) {
  if (next == state) return 0;
  if (!is_tensor(state) || !is_tensor(next) || type_of(next) != type_of(state) ||
      !is_signed_integer(next.dtype())) {
    return std::nullopt;
  }
  const bool adds = is_map(next, ScalarOp::add);
  if (!adds && !is_map(next, ScalarOp::sub)) {
    const auto step = step_by_arithmetic(state, next, guesses);
    return step <= kMaxStep && step >= -kMaxStep ? step : std::nullopt;
  }
  const size_t own = adds && operand(next, 1) == state ? 1 : 0;
  const auto amount = uniform_value(operand(next, 1 - own));
  if (operand(next, own) != state || !amount || std::abs(amount->real()) > kMaxStep)
    return std::nullopt;
  return adds ? amount->integer() : -amount->integer();
}

class LoopTracer {
 public:
  LoopTracer(const Iteration& first, std::optional<Dim> most, const LoopBody& function)
      : entry_(first.condition), most_(std::move(most)), function_(function) {
    for (const Value& x : first.states) states_.emplace_back(x);
    if (most_ && most_->constant() >= kEndless) most_.reset();
  }

  Values run() && {
    Trace& current = Trace::current();
    for (const int64_t nodes = Node::next_serial(), sizes = current.next_number();;) {
      if (Node::next_serial() - nodes > kMaxTracedNodes ||
          current.next_number() - sizes > kMaxTracedSizes)
        throw UnsupportedError("loops that are nested too deeply");
      Pass pass = trace();
      if (revise_steps(pass) || revise_trips(pass)) continue;
      if (!pass.body.inside([&] { return revise_forms(pass) || revise_growth(pass); }))
        return finish(pass);
    }
  }

 private:
  struct Pass {
    /// The oldest of the body's sizes.
    Dim counter;
    Body body;
    Values states, parameters;
    Iteration result;
    Index goes_on;
    /// For each parameter.
    Values next;
  };

  std::optional<Dim> limit() const { return trips_ ? trips_ : most_; }

  Index enters() {
    if (!enters_) enters_ = truth_of(entry_);
    return *enters_;
  }

  Pass trace() const {
    // A limit of 0 would prove anything.
    const Dim counter = new_size(limit() == 0 ? Dim(1) : limit());
    Pass pass{counter, Body(counter)};
    pass.body.inside([&] {
      for (const State& state : states_) {
        if (state.step) {
          pass.states.push_back(state.after(counter));
          continue;
        }
        const Values parts =
            transformed(state.parts, [&](const Part& part) { return parameter(part, counter); });
        auto next = parts.cbegin();
        pass.states.push_back(state.form.assemble(next));
        append(pass.parameters, parts);
      }
      pass.result = function_(counter, pass.states);
      if (pass.result.states.size() != states_.size())
        fail<ShapeError>("the body returns {} states, not {}", pass.result.states.size(),
                         states_.size());
      pass.goes_on = truth_of(pass.result.condition);
    });
    return pass;
  }

  static Value parameter(const Part& part, const Dim& counter) {
    Type type = type_of(part.initial);
    for (size_t d = 0; d < type.shape.size(); ++d)
      type.shape[d] = part.growth[d] ? type.shape[d] + *part.growth[d] * counter : new_size();
    return make(Input{"state", std::move(type)}, {});
  }

  // Each of these returns whether it changed a claim.

  bool revise_steps(const Pass& pass) {
    bool changed = false;
    for (size_t n = 0; n < states_.size(); ++n) {
      State& state = states_[n];
      const auto step = step_between(pass.states[n], pass.result.states[n], !state.had_step);
      if (step == state.step || (state.had_step && !state.step)) continue;
      state.step = std::exchange(state.had_step, true) ? std::nullopt : step;
      changed = true;
    }
    return changed;
  }

  bool revise_trips(const Pass& pass) {
    if (had_trips_ && !trips_) return false;
    const auto before = limit();
    const auto trips = count_trips(
        entry_, [&] { return enters(); }, pass.result.condition, pass.body, pass.counter, most_);
    if (trips != trips_) trips_ = std::exchange(had_trips_, true) ? std::nullopt : trips;
    return limit() != before;
  }

  bool revise_forms(const Pass& pass) {
    bool changed = false;
    for (size_t n = 0; n < states_.size(); ++n) {
      State& state = states_[n];
      if (state.step) continue;
      Form form = state.form.joined(Form::of(pass.result.states[n]), pass.counter);
      if (form == state.form) continue;
      state.take(std::move(form));
      changed = true;
    }
    return changed;
  }

  /// Also fills in the pass's next values.
  bool revise_growth(Pass& pass) {
    bool changed = false;
    for (size_t n = 0; n < states_.size(); ++n) {
      if (states_[n].step) continue;
      const Values next = states_[n].form.parts_of(pass.result.states[n]);
      for (size_t k = 0; k < next.size(); ++k) {
        Part& part = states_[n].parts[k];
        Shape shape = next[k].shape();
        for (int d = 0; d < next[k].rank(); ++d)
          changed |= revise(part.growth[d], part.initial.dim(d), shape[d], pass.counter);
        pass.next.push_back(reindex(next[k], shape, std::identity()));
      }
    }
    return changed;
  }

  static bool revise(std::optional<Index>& growth, const Dim& first, Dim& next,
                     const Dim& counter) {
    if (!growth) return false;
    if (const Dim claimed = first + *growth * (counter + 1); are_known_equal(next, claimed)) {
      next = claimed;
      return false;
    }
    const Index added = lang::Substitution().bind(counter, 0)(next) - first;
    const bool may_be_even = growth == 0 && added != 0 && !lang::mentions_since(added, counter) &&
                             lang::provably_nonnegative(added);
    growth = may_be_even ? std::optional(added) : std::nullopt;
    return true;
  }

  Values finish(Pass& pass) {
    Values initial;
    for (const State& state : states_) {
      if (!state.step) append(initial, transformed(state.parts, std::mem_fn(&Part::initial)));
    }
    if (initial.empty()) {  // A node needs a result.
      initial = pass.next = {size_value(0)};
      pass.parameters = {make(Input{"state", type_of(initial[0])}, {})};
    }
    Loop op = describe_loop(pass, initial);
    const Dim trips = trips_.value_or(op.carried[0].size);
    Body::Captures captures;
    Graph body = pass.body.close(pass.parameters, pass.next, captures, op.reads);
    const bool is_plain = trips_ && body.effects.empty() && op.carried.size() == 1;
    auto parts = is_plain ? as_scan(body, initial, pass.counter, trips) : std::nullopt;
    if (parts) {
      std::unordered_map<Value, Value> outer;
      for (size_t n = 0; n < captures.operands.size(); ++n)
        outer[captures.parameters[n]] = captures.operands[n];
      parts = replace(*parts, std::move(outer));
      ++Trace::current().levels().back().draws;
    } else {
      parts = add_region(std::move(op), {std::move(body)}, initial, captures);
    }
    auto next = parts->cbegin();
    return transformed(states_, [&](const State& state) {
      return state.step ? state.after(trips) : state.form.assemble(next);
    });
  }

  /// All but its body.
  Loop describe_loop(const Pass& pass, const Values& initial) {
    Loop op{{},
            trips_ ? *trips_ : enters(),
            pass.goes_on,
            {{new_size(), 0, pass.counter + 1}},
            pass.counter};
    if (const auto most = limit()) {
      op.enters = trips_ ? *most : min(op.enters, *most);
      op.repeats = trips_ ? *most - pass.counter - 1 : min(op.repeats, *most - pass.counter - 1);
    }
    lang::Substitution at_end;
    at_end.bind(pass.counter, trips_.value_or(op.carried[0].size));
    for (size_t n = 0; n < initial.size(); ++n) {
      Type& type = op.results.emplace_back(type_of(pass.parameters[n]));
      inherit_lineage(type, pass.next[n]);
      for (int d = 0; d < initial[n].rank(); ++d) {
        Dim& dim = type.shape[d];
        const bool is_free = !lang::mentions(dim, pass.counter) && dim != initial[n].dim(d);
        if (is_free) op.carried.push_back({dim, initial[n].dim(d), pass.next[n].dim(d)});
        dim = at_end(dim);
      }
    }
    op.reads = {op.enters, op.repeats, pass.counter};
    op.defines = {pass.counter};
    for (const auto& [size, first, next] : op.carried) {
      op.defines.push_back(size);
      append(op.reads, Indices{first, next});
    }
    return op;
  }

  Value entry_;
  std::optional<Dim> most_;
  const LoopBody& function_;
  std::vector<State> states_;
  std::optional<Index> enters_;
  /// Set as long as the loop seems to be counted.
  std::optional<Dim> trips_;
  bool had_trips_ = false;
};

}  // namespace

Values loop(const Iteration& first, const std::optional<Dim>& most, const LoopBody& body) {
  return LoopTracer(first, most, body).run();
}

Values file_loop(const Iteration& first, const std::optional<Dim>& most, const LoopBody& body) {
  const auto first_apart = [&] {
    return loop(
        body(0, first.states), most ? std::optional(max(*most - 1, 0)) : std::nullopt,
        [&](const Dim& counter, const Values& states) { return body(counter + 1, states); });
  };
  try {
    return loop(first, most, body);
  } catch (const RanksDiffer&) {
    Value enters = size_value(most.value_or(1)) > 0;
    if (first.condition) enters = enters & cast(first.condition, DType::boolean);
    return file_branch(enters, first_apart, [&] { return first.states; });
  }
}

}  // namespace cinter::hlir
