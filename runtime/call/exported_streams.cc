// The states of an exported library's streams. It uses only the C library.
//
// Each state has two sides, and a run writes the one that a stream is not on. So a run that fails
// leaves them all as they were, and neighbours on the same side need no copy.
#include "runtime/call/exported.h"
#include "runtime/call/invocation.h"
#include "runtime/call/stream_blocks.h"

using namespace cinter::runtime;

struct cinter_exported_streams {
  const cinter_exported_stacking* stacking;
  cinter_exported_context* context;
  int64_t count, block;
  /// For each stream.
  uint8_t *sides, *is_active;
  /// For each parameter that is a state: its two sides, and then room for a block's input and
  /// output.
  std::byte** states;
  /// Of the block that is running.
  int64_t* sizes;
  const void** inputs;
  void** outputs;
  char message[1200];
};

namespace {

using Streams = cinter_exported_streams;
using Port = cinter_exported_port;

constexpr const char* kNoStreams = "the streams are NULL";
constexpr const char* kNoSuchStream = "there is no such stream";

template <class T>
bool allocate_zeros(T*& array, int64_t count) {
  array = static_cast<T*>(std::calloc(count + 1, sizeof(T)));
  return array != nullptr;
}

std::span<const Port> parameters_of(const Streams& all) {
  return {all.stacking->parameters, static_cast<size_t>(all.stacking->model->parameter_count)};
}

std::span<const Port> results_of(const Streams& all) {
  return {all.stacking->results, static_cast<size_t>(all.stacking->model->result_count)};
}

bool allocate(Streams& all) {
  const cinter_exported_model& model = *all.stacking->model;
  if (!allocate_zeros(all.sides, all.count) || !allocate_zeros(all.is_active, all.count) ||
      !allocate_zeros(all.states, model.parameter_count) ||
      !allocate_zeros(all.sizes, model.size_count) ||
      !allocate_zeros(all.inputs, model.parameter_count) ||
      !allocate_zeros(all.outputs, model.result_count)) {
    return false;
  }
  std::copy_n(all.stacking->sizes, model.size_count, all.sizes);
  return std::ranges::all_of(results_of(all), [&](const Port& result) {
    if (result.tie < 0) return true;
    if (result.bytes > kMaxBytes / (all.count + all.block)) return false;
    all.states[result.tie] = try_allocate(2 * (all.count + all.block) * result.bytes);
    return all.states[result.tie] != nullptr;
  });
}

/// Entry `n` of a state's memory.
std::byte* entry(const Streams& all, int parameter, int64_t n) {
  return all.states[parameter] + n * parameters_of(all)[parameter].bytes;
}

std::byte* state_of(const Streams& all, int parameter, int64_t stream, bool is_next) {
  return entry(all, parameter, ((all.sides[stream] != 0) != is_next ? all.count : 0) + stream);
}

const char* check_active(Streams& all, std::span<const int64_t> active) {
  const char* problem = nullptr;
  for (const int64_t stream : active) {
    if (stream < 0 || stream >= all.count) return kNoSuchStream;
  }
  for (const int64_t stream : active) {
    if (all.is_active[stream]++ != 0) problem = "a stream is active twice";
  }
  for (const int64_t stream : active) all.is_active[stream] = 0;
  return problem;
}

/// The streams and the buffers of one run.
struct Run {
  Streams& all;
  const int64_t* active;
  const void* const* inputs;
  void* const* outputs;

  int64_t stream_at(int64_t place) const { return active != nullptr ? active[place] : place; }

  bool lie_together(int64_t first, int64_t count) const {
    const int64_t start = stream_at(first);
    for (int64_t n = 1; n < count; ++n) {
      if (stream_at(first + n) != start + n || all.sides[start + n] != all.sides[start])
        return false;
    }
    return true;
  }

  const char* advance(int64_t first, int64_t count) const {
    const bool in_place = lie_together(first, count);
    for (size_t n = 0; const Port& input : parameters_of(all)) {
      const auto* frames = static_cast<const std::byte*>(inputs[n]);
      all.inputs[n++] =
          input.start != nullptr || frames == nullptr ? input.start : frames + first * input.bytes;
    }
    for (size_t n = 0; const auto& [bytes, start, tie] : results_of(all)) {
      auto* given = static_cast<std::byte*>(outputs[n]);
      void*& output = all.outputs[n++];
      if (tie < 0) {
        output = given != nullptr ? given + first * bytes : nullptr;
      } else if (in_place) {
        all.inputs[tie] = state_of(all, tie, stream_at(first), false);
        output = state_of(all, tie, stream_at(first), true);
      } else {
        all.inputs[tie] = entry(all, tie, 2 * all.count);
        output = entry(all, tie, 2 * all.count + all.block);
        for (int64_t k = 0; k < count; ++k)
          std::memcpy(entry(all, tie, 2 * all.count + k),
                      state_of(all, tie, stream_at(first + k), false), bytes);
      }
    }
    all.sizes[all.stacking->counter] = count;
    if (const char* problem = cinter_exported_run(all.context, all.sizes, all.inputs, all.outputs))
      return blame(first, count, problem);
    for (const auto& [bytes, start, tie] : results_of(all)) {
      for (int64_t k = 0; k < count && tie >= 0 && !in_place; ++k)
        std::memcpy(state_of(all, tie, stream_at(first + k), true),
                    entry(all, tie, 2 * all.count + all.block + k), bytes);
    }
    return nullptr;
  }

  const char* blame(int64_t first, int64_t count, const char* problem) const {
    std::snprintf(all.message, sizeof all.message, "stream %" PRId64 ": %s", stream_at(first),
                  problem);
    for (int64_t n = 0; count > 1 && n < count; ++n) {
      if (const char* own = advance(first + n, 1)) return own;
    }
    return all.message;
  }

  /// A block's own check would miss an output that reaches the frames of a later block.
  bool overlaps(int64_t count) const {
    const auto all_of = [&](const void* start, const Port& port) {
      return Bytes(static_cast<const char*>(start), start != nullptr ? count * port.bytes : 0);
    };
    bool found = false;
    for (size_t n = 0; n < results_of(all).size(); ++n) {
      const Bytes own = all_of(outputs[n], results_of(all)[n]);
      for (size_t k = 0; k < parameters_of(all).size(); ++k)
        found |= overlap(own, all_of(inputs[k], parameters_of(all)[k]));
      for (size_t k = 0; k < n; ++k) found |= overlap(own, all_of(outputs[k], results_of(all)[k]));
    }
    return found;
  }
};

}  // namespace

const char* cinter_exported_streams_create(const cinter_exported_stacking* stacking, int64_t count,
                                           int threads, Streams** streams) {
  if (streams == nullptr) return "the place for the streams is NULL";
  *streams = nullptr;
  if (count < 0 || count > kMaxStreams) return "there cannot be so many streams";
  Streams* made = nullptr;
  if (!allocate_zeros(made, 0)) return kNoMemory;
  *made = {.stacking = stacking, .count = count};
  const char* problem = cinter_exported_create(stacking->model, threads, &made->context);
  if (problem == nullptr) problem = cinter_exported_plan(made->context, stacking->sizes);
  if (problem == nullptr) {
    made->block =
        std::min(count + 1, streams_in_block(cinter_exported_bytes(made->context), threads));
    if (!allocate(*made)) problem = kNoMemory;
  }
  if (problem != nullptr) {
    cinter_exported_streams_destroy(made);
    return problem;
  }
  for (int64_t stream = 0; stream < count; ++stream) cinter_exported_streams_reset(made, stream);
  *streams = made;
  return nullptr;
}

void cinter_exported_streams_destroy(Streams* streams) {
  if (streams == nullptr) return;
  cinter_exported_destroy(streams->context);
  for (size_t n = 0; streams->states != nullptr && n < parameters_of(*streams).size(); ++n)
    std::free(streams->states[n]);
  for (void* array :
       std::initializer_list<void*>{streams->sides, streams->is_active, streams->states,
                                    streams->sizes, streams->inputs, streams->outputs, streams})
    std::free(array);
}

const char* cinter_exported_streams_run(Streams* streams, const int64_t* active, int64_t count,
                                        const void* const* inputs, void* const* outputs) {
  if (streams == nullptr) return kNoStreams;
  if (count < 0 || count > streams->count) return "there are not so many streams";
  if (const char* problem =
          check_active(*streams, {active, active != nullptr ? static_cast<size_t>(count) : 0}))
    return problem;
  const Run run{*streams, active, inputs, outputs};
  if (run.overlaps(count)) return "the buffer of an output overlaps another of the run's tensors";
  for (int64_t first = 0; first < count; first += streams->block) {
    if (const char* problem = run.advance(first, std::min(streams->block, count - first)))
      return problem;
  }
  for (int64_t place = 0; place < count; ++place) streams->sides[run.stream_at(place)] ^= 1;
  return nullptr;
}

const char* cinter_exported_streams_reset(Streams* streams, int64_t stream) {
  if (streams == nullptr) return kNoStreams;
  if (stream < 0 || stream >= streams->count) return kNoSuchStream;
  for (const auto& [bytes, none, tie] : results_of(*streams)) {
    if (tie >= 0)
      std::memcpy(state_of(*streams, tie, stream, false), parameters_of(*streams)[tie].start,
                  bytes);
  }
  return nullptr;
}

void* cinter_exported_streams_state(Streams* streams, int64_t stream, int parameter) {
  if (streams == nullptr || stream < 0 || stream >= streams->count) return nullptr;
  return state_of(*streams, parameter, stream, false);
}
