#include "hlir/lowering/scan.h"

#include <numeric>

#include "hlir/fusion/groups.h"
#include "hlir/fusion/stored.h"
#include "hlir/memory/layouts.h"
#include "hlir/scheduling/prefetch.h"
#include "lang/commands/definitions.h"
#include "runtime/routines/sequences.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

class ScanLowering {
 public:
  ScanLowering(const NodePtr& node, Elements& outside, Places& places, int lanes)
      : scan_(std::get<Scan>(node->op)),
        across_batch_(runs_across_batch(scan_, lanes)),
        given_(ScanOperands::of(scan_, node->operands)),
        outside_(outside),
        inside_(places),
        time_("t", scan_.steps),
        direction_("d", scan_.directions.size()) {
    inside_.provide(given_.step, [this](const Indices&) { return Expr(position()); });
    for (const auto& input : given_.inputs) {
      inside_.provide(input.parameter, [this, input](const Indices& at) {
        if (scan_.ragged) return outside_.at(input.operand, by_row(at));
        // A view that divides the row by the batch size cancels only if it knows this bound.
        Indices bounded = at;
        bounded[0] = lang::variable("sequence", scan_.batch);
        return lang::Substitution().bind(bounded[0],
                                         at[0])(outside_.at(input.operand, by_row(bounded)));
      });
    }
    for (const auto& [parameter, initial] : given_.states) {
      states_.push_back(
          step_storage(fmt::format("h{}", states_.size()), parameter, scan_.batch, 2));
      inside_.provide(parameter, [this, state = states_.back()](const Indices& at) {
        return state.at(prefixed(time_, by_slot(at)));
      });
    }
    for (const auto& [parameter, operand] : given_.invariants)
      inside_.provide(parameter, std::bind_front(&Elements::at, &outside_, operand));
  }

  ScheduledKernel lower(const ScanResults& results, const Scheduler& scheduler) {
    Work work;
    for (size_t n = 0; n < scan_.states; ++n)
      work.add(scheduler.schedule(initial_state(n), 0, std::nullopt));
    Work step;
    for (Stage& stage : step_stages(results)) {
      if (scan_.ragged) prefetch_ahead(stage, lead_, of_step(runtime::kLead, scan_.rows + 1));
      step.add(scheduler.schedule(std::move(stage), is_multiple() ? 2 : 1,
                                  kCosts.step_cycles_per_thread));
    }
    // Weights that are no constants are packed once, before the first step.
    std::ranges::stable_partition(step.nest.stages, std::not_fn(is_step));
    const auto count = std::ssize(scan_.directions);
    const Index cycles = step.cycles * count;
    const int64_t barriers = std::max<int64_t>(std::ranges::count_if(step.nest.stages, is_step), 1);
    const Index threads =
        min(threads_for(cycles * scan_.steps),
            max(count, threads_for(cycles, kCosts.step_cycles_per_thread * barriers)));
    if (is_multiple() && !step.nest.stages.empty()) {
      const Buffer any = step.nest.stages.back().stores[0].buffer;
      lang::Schedule schedule({"scan", std::move(step.nest)});
      schedule.reorder(any, {direction_, time_});
      if (threads != 1) schedule.parallel(any, direction_);
      step.nest = schedule.definitions().nest;
    }
    work.add(step);
    for (size_t n = 0; n < scan_.states; ++n) {
      if (results[n]) work.add(scheduler.schedule(final_state(n, *results[n]), 0, std::nullopt));
    }
    return {std::move(work), threads};
  }

 private:
  bool is_multiple() const { return scan_.directions.size() > 1; }

  Index look_up(const Value& table, const Indices& at, const Index& limit) {
    return as_index(outside_.at(table, at), limit);
  }
  Index offset(const Index& sequence) {
    return look_up(given_.lengths->offsets, {sequence}, scan_.rows + 1);
  }
  /// The sequence in a row of the states, which are in the order of runtime/routines/sequences.h.
  Index sequence_in(const Index& slot) {
    return scan_.ragged ? look_up(given_.lengths->order, {slot}, scan_.batch) : slot;
  }
  Index of_step(runtime::StepField field, const Index& limit) {
    return look_up(given_.lengths->steps, {time_, static_cast<int>(field)}, limit);
  }
  Dim most_running() const {
    return scan_.ragged ? min(scan_.batch, runtime::kSequencesPerBlock) : scan_.batch;
  }
  Index running() {
    return scan_.ragged ? of_step(runtime::kRunning, most_running() + 1) : scan_.batch;
  }
  /// How many steps of the running sequences have passed.
  Index position() { return scan_.ragged ? of_step(runtime::kPosition, scan_.rows) : time_; }
  Index length_in(const Index& slot) {
    return scan_.ragged ? offset(sequence_in(slot) + 1) - offset(sequence_in(slot)) : scan_.steps;
  }

  /// A position in this step's rows as one in the rows of the states.
  Indices by_slot(Indices at) {
    if (scan_.ragged) at[0] = of_step(runtime::kFirst, scan_.batch) + at[0];
    return at;
  }

  /// A position in this step's rows as one in the rows of all steps.
  Indices by_row(const Indices& in_step) {
    Indices at = by_slot(in_step);
    Index reverses;
    for (int64_t d = 0; d < std::ssize(scan_.directions); ++d) {
      if (scan_.directions[d] == Direction::forward) continue;
      reverses = reverses + (is_multiple() ? max(1 - max(at[1] - d, d - at[1]), 0) : 1);
    }
    const Index step = position() + reverses * (length_in(at[0]) - 1 - 2 * position());
    at[0] = scan_.ragged ? offset(sequence_in(at[0])) + step + lead_ : step * scan_.batch + at[0];
    return at;
  }

  /// Each direction has cache lines of its own, because it may have a core of its own.
  Buffer step_storage(std::string name, const Value& x, const Dim& rows, int64_t window) const {
    lang::BufferNode node{std::move(name), x.dtype(), x.shape(), Indices(x.rank()), 1};
    if (has_rows(x)) node.shape[0] = rows;
    const int64_t line = runtime::kAlignment / size_of(x.dtype());
    std::vector<int> inner_first(x.rank());
    std::iota(inner_first.rbegin(), inner_first.rend(), 0);
    if (across_batch_ && has_rows(x)) std::ranges::rotate(inner_first, inner_first.end() - 1);
    for (const int d : inner_first) {
      if (d == 1 && is_multiple()) continue;
      node.strides[d] = node.elements;
      node.elements = node.elements * node.shape[d];
    }
    node.elements = lang::ceil_div(node.elements, line) * line;
    if (is_multiple()) {
      node.strides.at(1) = node.elements;
      node.elements = node.elements * node.shape[1];
    }
    return lang::step_buffer(node, scan_.steps + window - 1, window);
  }

  bool has_rows(const Value& x) const { return x.rank() > 0 && x.dim(0) == scan_.running; }

  Stage initial_state(size_t n) {
    const Value& initial = given_.states[n].operand;
    const std::vector<Axis> axes = lang::axes_over(initial.shape());
    Indices source = as_indices(axes);
    source[0] = sequence_in(source[0]);
    return {loops_over(axes),
            {{states_[n], prefixed(0, as_indices(axes)), outside_.at(initial, source)}}};
  }

  /// A sequence that has ended is no longer written, so its last state is still there.
  Stage final_state(size_t n, const Buffer& result) {
    const std::vector<Axis> axes = lang::axes_over(result.shape());
    Indices target = as_indices(axes);
    target[0] = sequence_in(target[0]);
    return {loops_over(axes),
            {{result, target, states_[n].at(prefixed(length_in(axes[0]), as_indices(axes)))}}};
  }

  /// Puts a stage of the body inside the loops over time and direction.
  Stage in_time_loop(Stage stage) {
    lang::Substitution shared;
    shared.bind(scan_.running, running());
    if (is_multiple()) {
      shared.bind(stage.loops.at(1).axis, direction_);
      stage.loops.erase(stage.loops.begin() + 1);
      stage.loops.insert(stage.loops.begin(), lang::Loop{direction_});
    }
    stage.loops.insert(stage.loops.begin(), {.axis = time_, .is_time = true});
    stage.substitute(shared);
    return stage;
  }

  std::vector<Stage> step_stages(const ScanResults& results) {
    std::vector<Stage> stages;
    const auto add = [&](Stage stage) { stages.push_back(in_time_loop(std::move(stage))); };
    std::vector<Buffer> temporaries;
    for (const Value& x : stored_in_step(needed_of(scan_, results))) {
      const Buffer& buffer = temporaries.emplace_back(
          step_storage(buffer_name(x, temporaries.size()), x, most_running(), 1));
      for (Stage& stage : inside_.stages(x, buffer)) {
        for (lang::Store& store : stage.stores) store.indices = prefixed(time_, store.indices);
        add(std::move(stage));
      }
      inside_.provide(x, Buffer(buffer.node(), {time_}));
    }
    for (size_t n = 0; n < results.size(); ++n) {
      if (n >= scan_.states && !results[n]) continue;
      Stage stage = inside_.copy(scan_.body->outputs[n].value,
                                 n < scan_.states ? states_[n] : results[n].value());
      Indices& subscripts = stage.stores[0].indices;
      subscripts = n < scan_.states ? prefixed(time_ + 1, by_slot(subscripts)) : by_row(subscripts);
      add(std::move(stage));
    }
    return merge_step(std::move(stages), temporaries);
  }

  const Scan& scan_;
  bool across_batch_;
  ScanOperands given_;
  Elements& outside_;
  Elements inside_;
  Axis time_, direction_;
  /// Marks the subscripts that pick a row of a ragged batch, until `prefetch_ahead` makes it 0.
  Index lead_ = lang::variable("lead");
  std::vector<Buffer> states_;
};

}  // namespace

Values needed_of(const Scan& scan, const ScanResults& results) {
  Values needed;
  for (size_t n = 0; n < results.size(); ++n) {
    if (n < scan.states || results[n]) needed.push_back(scan.body->outputs[n].value);
  }
  return needed;
}

ScheduledKernel lower_scan(const NodePtr& node, const ScanResults& results, Elements& outside,
                           Places& places, const Scheduler& scheduler) {
  const Scan& scan = std::get<Scan>(node->op);
  if (const auto channels = channels_of(scan, ScanOperands::of(scan, node->operands)))
    return lower_by_channels(node, *channels, results, outside, places, scheduler);
  return ScanLowering(node, outside, places, scheduler.lanes()).lower(results, scheduler);
}

}  // namespace cinter::hlir
