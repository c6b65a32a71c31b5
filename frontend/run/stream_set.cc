#include "frontend/run/stream_set.h"

#include <numeric>

#include "runtime/call/stream_blocks.h"
#include "runtime/tensor/memory.h"

namespace cinter::frontend {

StreamSet::StreamSet(std::shared_ptr<Variants> model, Stream::Ties ties, const Tensors& initial)
    : threads(model->threads()), model_(std::move(model)), ties_(std::move(ties)), alone_(*model_) {
  for (const auto& [name, tensor] :
       initial_state(model_->inputs(), model_->defaults(), model_->outputs(), ties_, initial)) {
    if (!tensor.offsets().empty()) fail<InputError>("input \"{}\" of a stream is ragged", name);
    states_.emplace(name, tensor);
  }
}

void StreamSet::resize(int64_t count) {
  if (count < 0 || count > runtime::kMaxStreams)
    fail<InputError>("there cannot be {} streams", count);
  for (auto& [name, states] : states_) states.resize(count);
  size_ = count;
}

void StreamSet::require_stream(int64_t stream) const {
  if (stream < 0 || stream >= size_)
    fail<InputError>("there is no stream {} among {}", stream, size_);
}

void StreamSet::require_distinct(std::span<const int64_t> active) const {
  std::vector<int64_t> sorted(active.begin(), active.end());
  std::ranges::sort(sorted);
  for (const int64_t stream : sorted) require_stream(stream);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    fail<InputError>("stream {} is active twice", *twice);
}

Tensors StreamSet::state(int64_t stream) const {
  require_stream(stream);
  Tensors copies;
  for (const auto& [name, states] : states_) copies[name] = states[stream].view().clone();
  return copies;
}

void StreamSet::restore(int64_t stream, const Tensors& state) {
  require_stream(stream);
  for (const auto& [name, tensor] : state) {
    const auto held = states_.find(name);
    if (held == states_.end())
      fail<InputError>("the streams do not hold input \"{}\"; tie it, or give it an initial value",
                       name);
    const Tensor start = held->second.initial().view();
    // A state whose rank the file does not declare starts as a scalar.
    const bool has_rank = start.rank() == 0 || tensor.rank() == start.rank();
    if (tensor.dtype() != start.dtype() || !has_rank || !tensor.offsets().empty())
      fail<InputError>("input \"{}\" is {}{}, but starts as {}", name,
                       tensor.offsets().empty() ? "" : "a ragged ", tensor, start);
  }
  for (auto& [name, states] : states_) {
    const auto given = state.find(name);
    const bool is_new =
        given != state.end() && !runtime::same_bits(given->second, states.initial().view());
    states.set(stream, is_new ? Entry::of(given->second) : states.initial());
  }
}

std::vector<StepTime> StreamSet::profile() const { return last_->profile(); }

void StreamSet::run(const Tensors& frames, std::span<const int64_t> active, Tensors& outputs) {
  const runtime::CancelScope scope(model_->cancellations, cancellations);
  require_distinct(active);
  active_ = active;
  outputs_ = &outputs;
  why_apart.clear();
  shaped_.clear();
  feeds_.clear();
  for (const auto& [output, input] : ties_) {
    next_[output].assign(active.size(), {});
    states_.at(input).tidy();
  }
  collect(frames);
  std::vector<int64_t> places(active.size());
  std::iota(places.begin(), places.end(), 0);
  for (auto first = places.begin(); first != places.end();) {
    const auto fits = std::bind_front(&StreamSet::go_together, this, *first);
    const auto last =
        std::stable_partition(std::find_if_not(first, places.end(), fits), places.end(), fits);
    run_group({std::exchange(first, last), last});
  }
  for (const std::string& name : model_->outputs()) {
    if (active.empty() && !ties_.contains(name)) outputs[name] = {};
  }
  commit(places);
}

void StreamSet::commit(Places places) {
  for (const auto& [output, input] : ties_) {
    StreamStates& states = states_.at(input);
    std::vector<Entry>& next = next_[output];
    for (const int64_t place : places) {
      if (next[place].stack) states.set(active_[place], std::move(next[place]));
    }
  }
  for (Feed& feed : feeds_) {
    for (const int64_t place : places) feed.entries[place] = {};
  }
}

void StreamSet::collect(const Tensors& frames) {
  for (const auto& [name, all] : frames) {
    if (all.rank() == 0 || all.shape()[0] != std::ssize(active_) || !all.offsets().empty()) {
      fail<InputError>("input \"{}\" is {}{}, but needs a first dim for the {} active streams",
                       name, all.offsets().empty() ? "" : "a ragged ", all, active_.size());
    }
    Feed& feed = feeds_.emplace_back(Feed{name, {}, false});
    const std::shared_ptr<const Tensor> borrowed(std::shared_ptr<void>(), &all);
    for (int64_t place = 0; place < std::ssize(active_); ++place)
      feed.entries.push_back({borrowed, place});
  }
  for (const auto& held : states_) {
    if (frames.contains(held.first)) continue;
    feeds_.push_back(
        {held.first, transformed(active_, [&](int64_t stream) { return held.second[stream]; }),
         std::ranges::count(ties_, held.first, &Stream::Ties::value_type::second) == 0});
  }
}

// A setting that is no float may be a switch or a size, such as a sample rate.
bool StreamSet::go_together(int64_t a, int64_t b) const {
  return std::ranges::all_of(feeds_, [&](const Feed& feed) {
    const Entry &x = feed.entries[a], &y = feed.entries[b];
    if (x.stack == y.stack) return true;
    if (feed.is_setting && !is_float(x.stack->dtype()))
      return runtime::same_bits(*x.stack, *y.stack);
    return x.stack->dtype() == y.stack->dtype() && std::ranges::equal(x.shape(), y.shape());
  });
}

void StreamSet::run_group(Places group) {
  Variants::Names shared;
  for (const Feed& feed : feeds_) {
    const Entry& first = feed.entries[group[0]];
    const auto is_initial = [&](int64_t place) {
      return feed.entries[place] == states_.at(feed.name).initial();
    };
    if (feed.is_setting &&
        (!is_float(first.stack->dtype()) || std::ranges::all_of(group, is_initial)))
      shared.insert(feed.name);
  }
  Way& way = ways_[shared];
  const bool is_whole_run = group.size() == active_.size();
  while (!group.empty() && way.obstacle.empty()) {
    const size_t most =
        way.bytes_for_each ? runtime::streams_in_block(*way.bytes_for_each, threads) : 1;
    const Places block = group.first(std::min(group.size(), most));
    try {
      run_together(way, shared, block);
      // The next block then writes where this one has just read, which is still in the cache.
      if (is_whole_run && !way.runner->checks_data()) commit(block);
      group = group.subspan(block.size());
    } catch (const UnsupportedError& error) {
      way.obstacle = error.what();
    }
  }
  if (!group.empty()) why_apart = way.obstacle;
  for (const int64_t place : group) run_alone(place);
}

void StreamSet::run_together(Way& way, const Variants::Names& shared, Places block) {
  if (!way.runner) way.runner = std::make_unique<Runner>(model_->stacked(shared));
  inputs_.clear();
  for (const Feed& feed : feeds_) {
    const auto entry_at = [&](int64_t place) { return feed.entries[place]; };
    inputs_[feed.name] = shared.contains(feed.name)
                             ? entry_at(block[0]).view()
                             : stack_of(transformed(block, entry_at), rooms_[feed.name]);
  }
  try {
    advance(*way.runner, block, true);
  } catch (const InputError&) {
    if (block.size() == 1) rethrow_in(fmt::format("stream {}", active_[block[0]]));
    // One at a time, to find whom to blame.
    for (const int64_t& place : block) run_together(way, shared, {&place, 1});
  }
  way.bytes_for_each = way.runner->planned_bytes() / std::ssize(block);
}

void StreamSet::run_alone(int64_t place) {
  inputs_.clear();
  for (const Feed& feed : feeds_) inputs_[feed.name] = feed.entries[place].view();
  try {
    advance(alone_, {&place, 1}, false);
  } catch (const InputError&) {
    rethrow_in(fmt::format("stream {}", active_[place]));
  }
}

void StreamSet::advance(Runner& runner, Places block, bool is_stacked) {
  std::vector<std::shared_ptr<Tensor>> stacks;
  for (const auto& [output, input] : ties_)
    results_[output] = std::exchange(*stacks.emplace_back(states_.at(input).spare()), {});
  last_ = &runner;
  runner.threads = threads;
  runner.run(inputs_, results_);
  auto stack = stacks.begin();
  for (auto& [name, result] : results_) {
    if (!is_stacked) result = hlir::as_stack(result);
    if (!ties_.contains(name)) {
      put_output(name, result, block);
      continue;
    }
    std::swap(**stack, result);
    std::vector<Entry>& next = next_[name];
    for (int64_t n = 0; n < std::ssize(block); ++n) next[block[n]] = {*stack, n};
    ++stack;
  }
}

void StreamSet::put_output(const std::string& name, const Tensor& stack, Places block) {
  Tensor& all = (*outputs_)[name];
  std::vector<int64_t> shape = stack.shape();
  shape[0] = std::ssize(active_);
  try {
    if (!shaped_.contains(name)) {
      all.resize(stack.dtype(), shape);
      const auto require_apart = [&](const Tensor& other) {
        if (runtime::overlap(runtime::bytes_of(all), runtime::bytes_of(other)))
          throw InputError("its buffer overlaps another of the run's tensors");
      };
      for (const Feed& feed : feeds_) require_apart(*feed.entries[0].stack);
      for (const std::string& other : shaped_) require_apart(outputs_->at(other));
      shaped_.insert(name);
    } else if (all.shape() != shape) {
      fail<InputError>("it is {}, but {} for other streams, so they cannot run in one call",
                       hlir::entry_of(stack, 0), hlir::entry_of(all, 0));
    }
  } catch (const Error&) {
    rethrow_in(fmt::format("output \"{}\"", name));
  }
  const size_t bytes = stack.bytes() / block.size();
  for (size_t n = 0; n < block.size(); ++n)
    runtime::bytes_of(stack).copy(static_cast<char*>(all.data()) + block[n] * bytes, bytes,
                                  n * bytes);
}

}  // namespace cinter::frontend
