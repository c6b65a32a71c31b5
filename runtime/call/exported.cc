// An `Invocation` whose sizes and buffers come from a C caller. It uses only the C library.
#include "runtime/call/exported.h"

#include <new>

#include "runtime/call/invocation.h"
#include "runtime/machine/features.h"

using namespace cinter::runtime;

struct cinter_exported_context : Invocation {
  const cinter_exported_model* model;
  /// For each output: where a run writes it, and the memory of one whose size the run finds.
  void** outputs;
  Block* output_blocks;
  uint64_t runs;
  std::atomic<bool> is_cancelled;
  char message[1024];
};

namespace {

using Context = cinter_exported_context;

template <class... Arguments>
const char* say(Context& context, const char* format, Arguments... arguments) {
  std::snprintf(context.message, sizeof context.message, format, arguments...);
  return context.message;
}

/// Past the limit it stays there, so that it cannot wrap.
int64_t times(int64_t a, int64_t b) { return b != 0 && a > kMaxBytes / b ? kMaxBytes + 1 : a * b; }

int64_t resolve(const cinter_exported_extent& extent, const int64_t* sizes) {
  return extent.is_open != 0 ? sizes[extent.value] : extent.value;
}

int64_t input_bytes(const cinter_exported_parameter& parameter, const int64_t* sizes) {
  int64_t bytes = parameter.element_bytes;
  for (const auto& extent : std::span(parameter.shape, parameter.rank))
    bytes = times(bytes, resolve(extent, sizes) + (parameter.rows != nullptr ? 1 : 0));
  return bytes;
}

int64_t output_bytes(const Context& context, int output) {
  return times(cinter_exported_count(&context, output),
               context.model->results[output].element_bytes);
}

Bytes bytes_at(const void* data, int64_t count) {
  return {static_cast<const char*>(data), static_cast<size_t>(count)};
}

const char* check_input(Context& context, int number) {
  const cinter_exported_parameter& parameter = context.model->parameters[number];
  const int64_t* sizes = context.frame.sizes;
  const void* data = context.frame.inputs[number];
  if (data == nullptr && input_bytes(parameter, sizes) > 0)
    return say(context, "a pointer for input \"%s\" is NULL", parameter.name);
  if (parameter.rows == nullptr) return nullptr;
  const std::span offsets(static_cast<const int64_t*>(data),
                          resolve(parameter.shape[0], sizes) + 1);
  const int64_t rows = resolve(*parameter.rows, sizes);
  if (offsets.size() < 2) return say(context, "input \"%s\" has no sequence", parameter.name);
  if (offsets.front() == 0 && offsets.back() == rows && std::ranges::is_sorted(offsets))
    return nullptr;
  return say(context, "the offsets of input \"%s\" must rise from 0 to the row count %" PRId64,
             parameter.name, rows);
}

const char* check_output(Context& context, int number) {
  const cinter_exported_model& model = *context.model;
  const Frame& frame = context.frame;
  const char* name = model.results[number].name;
  const Bytes own = bytes_at(frame.outputs[number], output_bytes(context, number));
  if (own.data() == nullptr && (!own.empty() || model.results[number].is_computed != 0))
    return say(context, "output \"%s\" is NULL", name);
  bool overlaps = false;
  for (int n = 0; n < model.parameter_count; ++n)
    overlaps |=
        overlap(own, bytes_at(frame.inputs[n], input_bytes(model.parameters[n], frame.sizes)));
  for (int n = 0; n < number; ++n)
    overlaps |= overlap(own, bytes_at(frame.outputs[n], output_bytes(context, n)));
  if (!overlaps) return nullptr;
  return say(context, "the buffer of output \"%s\" overlaps another of the run's tensors", name);
}

Context& context_of(Frame* frame) { return *static_cast<Context*>(frame->host.self); }

bool reserve_output(Frame* frame, int64_t output, int64_t bytes) {
  Block& block = context_of(frame).output_blocks[output];
  if (bytes > block.capacity) cinter_grow(frame, &block, bytes, 0);
  context_of(frame).outputs[output] = block.data;
  return bytes <= block.capacity;
}

bool is_cancelled(Frame* frame) { return context_of(frame).is_cancelled; }

}  // namespace

const char* cinter_exported_create(const cinter_exported_model* model, int threads,
                                   Context** context) {
  if (context == nullptr) return "the place for the context is NULL";
  *context = nullptr;
  if (!host_has(model->features)) return model->lacks_isa;
  if (threads < 1) return "a context needs at least one thread";
  size_t dims = 0;
  for (const auto& result : std::span(model->results, model->result_count)) dims += result.rank;
  // The context's arrays follow it in one allocation.
  const size_t results = model->result_count, block_count = model->block_count + results;
  void* memory = std::calloc(1, sizeof(Context) + block_count * sizeof(Block) +
                                    results * sizeof(void*) + dims * sizeof(int64_t));
  if (memory == nullptr) return kNoMemory;
  auto* blocks = reinterpret_cast<Block*>(static_cast<Context*>(memory) + 1);
  auto* outputs = reinterpret_cast<void**>(blocks + block_count);
  auto* made = new (memory) Context{{reinterpret_cast<PlanFunction>(model->plan),
                                     reinterpret_cast<RunFunction>(model->run),
                                     model->flushes_denormals != 0,
                                     {blocks, block_count}},
                                    model,
                                    outputs,
                                    blocks + model->block_count};
  made->frame.outputs = outputs;
  made->frame.constants = model->constants;
  made->frame.output_dims = reinterpret_cast<int64_t*>(outputs + results);
  made->frame.host = {reserve_output, is_cancelled, made};
  made->frame.threads = std::min<int64_t>(threads, kMaxThreads);
  *context = made;
  return nullptr;
}

void cinter_exported_destroy(Context* context) {
  if (context != nullptr) context->~Context();
  std::free(context);
}

const char* cinter_exported_plan(Context* context, const int64_t* sizes) {
  if (context == nullptr) return "the context is NULL";
  const cinter_exported_model& model = *context->model;
  for (int n = 0; n < model.size_count; ++n) {
    if (sizes[n] >= 0 && sizes[n] <= kMaxBytes) continue;
    return say(*context, "the size %s cannot be %" PRId64, model.sizes[n], sizes[n]);
  }
  for (const auto& parameter : std::span(model.parameters, model.parameter_count)) {
    if (input_bytes(parameter, sizes) <= kMaxBytes) continue;
    return say(*context, "input \"%s\" is over the size limit of 1 TiB", parameter.name);
  }
  context->frame.sizes = sizes;
  if (const auto guard = context->plan()) return model.guards[*guard];
  for (int n = 0; n < model.result_count; ++n) {
    if (output_bytes(*context, n) <= kMaxBytes) continue;
    return say(*context, "output \"%s\" is over the size limit of 1 TiB", model.results[n].name);
  }
  return context->reserve() ? nullptr : kNoMemory;
}

const char* cinter_exported_run(Context* context, const int64_t* sizes, const void* const* inputs,
                                void* const* outputs) {
  if (const char* problem = cinter_exported_plan(context, sizes)) return problem;
  const cinter_exported_model& model = *context->model;
  context->is_cancelled = false;
  context->frame.inputs = inputs;
  std::copy_n(outputs, model.result_count, context->outputs);
  for (int n = 0; n < model.parameter_count; ++n) {
    if (const char* problem = check_input(*context, n)) return problem;
  }
  for (int n = 0; n < model.result_count; ++n)
    if (const char* problem = check_output(*context, n)) return problem;
  if (model.is_random != 0) {
    context->frame.seed = seed_of_run(
        model.has_seed != 0 ? std::optional(model.seed) : std::nullopt, context->runs++);
  }
  if (const auto check = context->run()) {
    if (context->frame.failure != nullptr) return context->frame.failure;
    write_fault(context->message, model.checks[*check], context->frame.fault_value);
    return context->message;
  }
  for (int n = 0; n < model.result_count; ++n) {
    if (model.results[n].is_computed != 0)
      std::memcpy(outputs[n], &context->output_blocks[n].data, sizeof(void*));
  }
  return nullptr;
}

int64_t cinter_exported_bytes(const Context* context) { return context->needed_bytes(); }

void cinter_exported_cancel(Context* context) {
  if (context != nullptr) context->is_cancelled = true;
}

const int64_t* cinter_exported_shape(const Context* context, int output) {
  if (context == nullptr || output < 0 || output >= context->model->result_count) return nullptr;
  const int64_t* dims = context->frame.output_dims;
  for (const auto& result : std::span(context->model->results, output)) dims += result.rank;
  return dims;
}

int64_t cinter_exported_count(const Context* context, int output) {
  const int64_t* dims = cinter_exported_shape(context, output);
  if (dims == nullptr) return -1;
  int64_t count = 1;
  for (int64_t dim : std::span(dims, context->model->results[output].rank))
    count = dim < 0 ? kMaxBytes + 1 : times(count, dim);
  return count;
}
