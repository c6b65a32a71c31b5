// A scan whose channels never meet, as these loops:
//
//   for each block of channels, sequence and head:  shared among the threads, with no barrier
//     set the block's states
//     for each chunk of steps:
//       the products among the streamed inputs, for the whole chunk
//       for each step: the body
//     copy out the block's states
#include <numeric>

#include "hlir/fusion/groups.h"
#include "hlir/fusion/stored.h"
#include "hlir/lowering/scan.h"
#include "hlir/scheduling/prefetch.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {
namespace {

/// How many loops over time are around a stage.
enum Depth : uint8_t { kInSequence, kInChunk, kInStep };

int64_t channels_per_block(const Scan& scan, const Channels& channels, const Scheduler& scheduler) {
  double bytes = 0;
  for (const Output& state : std::span(scan.body->outputs).first(scan.states)) {
    Shape shape = state.value.shape();
    shape[0] = size_of(state.value.dtype());
    for (const Division& division : channels.divisions) shape[division.dims.at(state.value)] = 1;
    bytes += typical(lang::product(shape));
  }
  const auto fitting = static_cast<int64_t>(
      kCosts.state_in_l1 * static_cast<double>(scheduler.target().l1_bytes) / bytes);
  // Wide blocks read memory faster, so there are only as many as the threads need.
  const int64_t count = lang::offset_of(channels.divisions.back().count);
  int64_t blocks =
      std::clamp<int64_t>(count / kCosts.channels_per_share, 2, kCosts.shares_of_a_scan);
  blocks = ceil_div(blocks, std::max<int64_t>(scan.batch.constant().value_or(1), 1));
  for (const Division& heads : std::span(channels.divisions).first(channels.divisions.size() - 1))
    blocks = ceil_div(blocks, std::max<int64_t>(heads.count.constant().value_or(1), 1));
  blocks = std::max(blocks, ceil_div(count, std::max<int64_t>(fitting, scheduler.lanes())));
  if (blocks > 1) blocks = round_up(blocks, 2);
  return std::min(round_up(ceil_div(count, blocks), scheduler.lanes()), count);
}

class ChannelLowering {
 public:
  ChannelLowering(const NodePtr& node, const Channels& channels, const ScanResults& results,
                  Elements& outside, Places& places, int64_t width, bool channels_last)
      : scan_(std::get<Scan>(node->op)),
        given_(ScanOperands::of(scan_, node->operands)),
        channels_(channels),
        outside_(outside),
        inside_(places),
        width_(width),
        channels_last_(channels_last) {
    for (const Division& each : std::span(channels.divisions).first(channels.divisions.size() - 1))
      outer_.emplace_back("head", each.count);
    inside_.provide(given_.step, [this](const Indices&) { return Expr(position_); });
    for (const auto& [parameter, operand] : given_.invariants)
      inside_.provide(parameter, std::bind_front(&Elements::at, &outside_, operand));
    for (const auto& input : given_.inputs) {
      inside_.provide(input.parameter, [this, input](const Indices& at) {
        return outside_.at(input.operand, by_row(at));
      });
    }
    set_states();
    add_products();
    add_step(results);
    for (size_t n = 0; n < scan_.states; ++n) {
      if (results[n]) copy_out_state(n, *results[n]);
    }
  }

  /// Whether a step would have to gather the channels of something as large as its state.
  bool gathers_channels() const {
    return std::ranges::any_of(stages_, [&](const Stage& stage) {
      const auto store = std::ranges::find(stage.stores, states_[0], &lang::Store::buffer);
      if (store == stage.stores.end() || !is_step(stage)) return false;
      const Index& channel =
          store->indices[1 + channels_.divisions.back().dims.at(given_.states[0].parameter)];
      return std::ranges::any_of(reads_of(stage), [&](const lang::Read& read) {
        const auto stride = lang::stride_along(read.load.address(), channel);
        return stride != 0 && stride != 1 && changes_with_time(stage, read.load);
      });
    });
  }

  ScheduledKernel schedule(const Scheduler& scheduler) && {
    Work work;
    work.nest.locals = locals_;
    const Index shares =
        lang::product(lang::extents_of({outer_.begin() + 2, outer_.end()})) * block_.extent();
    const Index ahead = kCosts.steps_ahead * (scan_.ragged ? 1 : scan_.batch);
    for (Stage& stage : stages_) {
      const auto depth = std::ranges::count_if(stage.loops, &lang::Loop::is_time);
      const size_t fixed = outer_.size() + depth;
      prefetch_ahead(stage, lead_, is_reverse() ? -ahead : ahead);
      std::erase_if(stage.prefetches, [&](const lang::Load& element) {
        return std::ranges::any_of(std::span(stage.loops).subspan(fixed), [&](const auto& loop) {
          return loop.axis.extent() != 1 && !mentions(element.address(), loop.axis);
        });
      });
      Work own = scheduler.schedule(std::move(stage), fixed, std::nullopt);
      const Index passes = depth == kInSequence ? scan_.batch
                           : depth == kInChunk  ? lang::ceil_div(scan_.rows, kCosts.steps_per_chunk)
                                                : scan_.rows;
      own.cycles = own.cycles * passes * shares;
      work.add(own);
    }
    const Index threads = threads_for(work.cycles);
    // Weights that are no constants are packed ahead of all this.
    const auto is_packing = [&](const Stage& stage) { return !stage.depth_of(block_); };
    for (Stage& stage : std::ranges::stable_partition(work.nest.stages, is_packing)) {
      for (size_t d = 0; threads != 1 && d < outer_.size(); ++d)
        stage.loops[d].kind = lang::LoopKind::parallel;
    }
    return {std::move(work), threads};
  }

 private:
  bool is_reverse() const { return scan_.directions[0] == Direction::reverse; }
  std::optional<int> channel_dim(const Value& x) const {
    return channels_.divisions.back().dim_of(x);
  }

  /// For each dim of `x`, where the block's part of it starts, and how long that is.
  std::pair<Indices, Shape> part_of(const Value& x) const {
    Indices first(x.rank());
    Shape shape = x.shape();
    if (x.rank() > 0 && x.dim(0) == scan_.running)
      std::tie(first[0], shape[0]) = std::pair(sequence_, 1);
    for (size_t n = 0; n + 1 < channels_.divisions.size(); ++n) {
      if (const auto dim = channels_.divisions[n].dim_of(x))
        std::tie(first[*dim], shape[*dim]) = std::pair(outer_[2 + n], 1);
    }
    if (const auto dim = channel_dim(x))
      std::tie(first[*dim], shape[*dim]) = std::pair(first_, width_);
    return {first, shape};
  }

  Expr offset(const Index& sequence) { return outside_.at(given_.lengths->offsets, {sequence}); }
  Index length() {
    return scan_.ragged ? as_index(offset(sequence_ + 1) - offset(sequence_), scan_.rows + 1)
                        : scan_.steps;
  }

  /// A position in a value of the step as one in the rows of all steps.
  Indices by_row(Indices at) {
    const Index step = is_reverse() ? length_ - 1 - position_ : position_;
    at[0] = lead_ + (scan_.ragged ? as_index(offset(sequence_), scan_.rows + 1) + step
                                  : step * scan_.batch + sequence_);
    return at;
  }

  /// The same as one in the block's memory, at the step `slot`.
  Indices in_block(const Value& x, Indices at, const Index& slot) const {
    std::ranges::transform(at, part_of(x).first, at.begin(), std::minus());
    return prefixed(slot, std::move(at));
  }

  /// Memory for the block's part of `x` at the last `window` steps.
  Buffer new_local(const Value& x, int64_t window) {
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    if (channels_last_)
      std::ranges::stable_partition(order, [&](int d) { return d != channel_dim(x); });
    const Shape shape = part_of(x).second;
    const Buffer one = lang::make_buffer(buffer_name(x, locals_.size()), x.dtype(), shape, order);
    return locals_.emplace_back(lang::step_buffer(*one.node(), scan_.rows + window, window));
  }

  void read_from(const Value& x, const Buffer& local, const Index& slot) {
    inside_.provide(x, [=, this](const Indices& at) { return local.at(in_block(x, at, slot)); });
  }

  /// Narrows a stage over all of `x` to one sequence and block, inside the loops down to `depth`.
  Stage enclose(Stage stage, const Value& x, Depth depth) const {
    Indices first = part_of(x).first;
    first.resize(stage.loops.size());  // The updates of a scatter have a rank of their own.
    std::vector<lang::Loop> loops = loops_over(outer_);
    if (depth >= kInChunk) loops.push_back({.axis = chunk_, .is_time = true});
    if (depth >= kInStep) loops.push_back({.axis = time_, .is_time = true});
    lang::Substitution narrowed;
    for (int d = 0; d < std::ssize(first); ++d) {
      const Axis& whole = stage.loops[d].axis;
      if (d == channel_dim(x)) {
        loops.push_back({Axis("c", width_)});
        narrowed.bind(whole, first[d] + loops.back().axis);
      } else if (first[d] != 0 || whole.extent() == 1) {
        narrowed.bind(whole, first[d]);
      } else {
        loops.push_back({whole});
      }
    }
    stage.loops = std::move(loops);
    stage.substitute(narrowed);
    return stage;
  }

  void set_states() {
    for (const auto& [parameter, initial] : given_.states) {
      const Buffer& state = states_.emplace_back(new_local(parameter, 2));
      const std::vector<Axis> axes = lang::axes_over(parameter.shape());
      const Indices at = as_indices(axes);
      stages_.push_back(enclose(
          {loops_over(axes), {{state, in_block(parameter, at, 0), outside_.at(initial, at)}}},
          parameter, kInSequence));
      read_from(parameter, state, position_);
    }
  }

  void copy_out_state(size_t n, const Buffer& result) {
    const Value& parameter = given_.states[n].parameter;
    const std::vector<Axis> axes = lang::axes_over(parameter.shape());
    const Indices at = as_indices(axes);
    stages_.push_back(
        enclose({loops_over(axes), {{result, at, states_[n].at(in_block(parameter, at, length_))}}},
                parameter, kInSequence));
  }

  /// A tile needs several rows, so the views of streamed inputs that hold a sum are computed for a
  /// chunk at a time. Those of one shape are one stage, in which they can share their sums.
  void add_products() {
    std::vector<std::pair<Values, Stage>> groups;
    for (const auto& input : given_.inputs) {
      if (!channels_.streamed.contains(input.parameter)) continue;
      for (const Value& x : channels_.streamed.at(input.parameter)) {
        auto group = std::ranges::find_if(groups, [&](const auto& each) {
          const Value& other = each.first[0];
          return other.shape() == x.shape() && part_of(other) == part_of(x);
        });
        Stage own = group != groups.end() ? Stage{group->second.loops}
                                          : Stage{loops_over(lang::axes_over(x.shape()))};
        const Expr value = inside_.at(x, own.point());
        const auto is_sum = [](const Expr& e) { return lang::as<lang::Reduction>(e) != nullptr; };
        if (lang::count_nodes({&value, 1}, is_sum) == 0) continue;
        if (group == groups.end()) group = groups.insert(group, {{}, own});
        group->first.push_back(x);
        group->second.stores.push_back(
            {new_local(x, kCosts.steps_per_chunk), in_block(x, own.point(), position_), value});
      }
    }
    for (const auto& [views, stage] : groups) {
      for (size_t n = 0; n < views.size(); ++n)
        read_from(views[n], stage.stores[n].buffer, position_);
      Stage& chunk = stages_.emplace_back(enclose(stage, views[0], kInStep));
      chunk.loops[outer_.size() + kInChunk].is_time = false;
      lang::unshare_loops(chunk, outer_.size() + kInChunk);
    }
  }

  void add_step(const ScanResults& results) {
    const Values outputs = scan_.body->output_values();
    std::vector<Stage> stages;
    std::vector<Buffer> temporaries;
    const auto add = [&](const Value& x, Stage stage, const std::optional<Index>& slot) {
      for (lang::Store& store : stage.stores)
        store.indices = slot ? in_block(x, store.indices, *slot) : by_row(store.indices);
      stages.push_back(enclose(std::move(stage), x, kInStep));
    };
    std::vector<bool> is_written(outputs.size());
    for (const Value& x : stored_in_step(needed_of(scan_, results))) {
      const size_t n = std::ranges::find(outputs, x) - outputs.begin();
      const bool is_state = n < scan_.states;
      const Buffer local = is_state ? states_[n] : temporaries.emplace_back(new_local(x, 1));
      const Index slot = position_ + (is_state ? 1 : 0);
      for (Stage& stage : inside_.stages(x, local)) add(x, std::move(stage), slot);
      read_from(x, local, slot);
      if (is_state) is_written[n] = true;
    }
    for (size_t n = 0; n < outputs.size(); ++n) {
      if (n < scan_.states && !is_written[n])
        add(outputs[n], inside_.copy(outputs[n], states_[n]), position_ + 1);
      if (const auto& result = results[n]; result && n >= scan_.states)
        add(outputs[n], inside_.copy(outputs[n], *result), std::nullopt);
    }
    append(stages_, merge_step(std::move(stages), temporaries));
  }

  const Scan& scan_;
  const ScanOperands given_;
  const Channels& channels_;
  Elements& outside_;
  Elements inside_;
  int64_t width_;
  bool channels_last_;

  const int64_t count_ = lang::offset_of(channels_.divisions.back().count);
  const Axis block_{"block", ceil_div(count_, width_)}, sequence_{"sequence", scan_.batch};
  /// Those two, and the heads.
  std::vector<Axis> outer_ = {block_, sequence_};
  /// The last block reaches back into the one before it, so all have one width and need no mask.
  const Index first_ =
      count_ % width_ == 0 ? block_ * width_ : min(block_ * width_, count_ - width_);
  const Index length_ = length();
  const Axis chunk_{"chunk", lang::ceil_div(length_, kCosts.steps_per_chunk)};
  const Axis time_{"t", min(length_ - chunk_ * kCosts.steps_per_chunk, kCosts.steps_per_chunk)};
  const Index position_ = chunk_ * kCosts.steps_per_chunk + time_;
  /// Marks the subscripts that pick a row, until `prefetch_ahead` makes it 0.
  const Index lead_ = lang::variable("lead");

  std::vector<Buffer> states_, locals_;
  std::vector<Stage> stages_;
};

}  // namespace

ScheduledKernel lower_by_channels(const NodePtr& node, const Channels& channels,
                                  const ScanResults& results, Elements& outside, Places& places,
                                  const Scheduler& scheduler) {
  const int64_t width = channels_per_block(std::get<Scan>(node->op), channels, scheduler);
  // With the channels in the lanes, a sum over the rest of the state needs no shuffles.
  ChannelLowering across(node, channels, results, outside, places, width, true);
  if (!across.gathers_channels()) return std::move(across).schedule(scheduler);
  return ChannelLowering(node, channels, results, outside, places, width, false)
      .schedule(scheduler);
}

}  // namespace cinter::hlir
