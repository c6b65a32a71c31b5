// `Invocation` for exported libraries. C programs link this, so it uses only the C library.
#include "runtime/call/exported.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "runtime/call/abi.h"
#include "runtime/machine/features.h"
#include "runtime/tensor/memory.h"
#include "runtime/threads/denormals.h"

using namespace cinter::runtime;

struct cinter_exported_context {
  const cinter_exported_model* model;
  Frame frame;
  int64_t capacity;
  char message[1024];
};

namespace {

using Context = cinter_exported_context;

constexpr const char* kNoMemory = "out of memory";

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
  for (const auto& extent : std::span(parameter.shape, parameter.rank)) {
    bytes = times(bytes, resolve(extent, sizes) + (parameter.rows != nullptr ? 1 : 0));
  }
  return bytes;
}

int64_t output_bytes(const Context& context, int output) {
  return times(cinter_exported_count(&context, output),
               context.model->results[output].element_bytes);
}

bool overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes) {
  const auto x = reinterpret_cast<intptr_t>(a);
  const auto y = reinterpret_cast<intptr_t>(b);
  return std::max(x, y) < std::min(x + a_bytes, y + b_bytes);
}

const char* check_input(Context& context, int number) {
  const cinter_exported_parameter& parameter = context.model->parameters[number];
  const int64_t* sizes = context.frame.sizes;
  const void* data = context.frame.inputs[number];
  if (data == nullptr && input_bytes(parameter, sizes) > 0) {
    return say(context, "a pointer for input \"%s\" is NULL", parameter.name);
  }
  if (parameter.rows == nullptr) return nullptr;
  const std::span offsets(static_cast<const int64_t*>(data),
                          resolve(parameter.shape[0], sizes) + 1);
  const int64_t rows = resolve(*parameter.rows, sizes);
  if (offsets.size() < 2) return say(context, "input \"%s\" has no sequence", parameter.name);
  if (offsets.front() == 0 && offsets.back() == rows && std::ranges::is_sorted(offsets)) {
    return nullptr;
  }
  return say(context, "the offsets of input \"%s\" must rise from 0 to the row count %" PRId64,
             parameter.name, rows);
}

const char* check_output(Context& context, int number) {
  const cinter_exported_model& model = *context.model;
  const Frame& frame = context.frame;
  const char* name = model.results[number].name;
  const void* data = frame.outputs[number];
  const int64_t bytes = output_bytes(context, number);
  if (data == nullptr && bytes > 0) return say(context, "output \"%s\" is NULL", name);
  bool overlaps = false;
  for (int n = 0; n < model.parameter_count; ++n) {
    overlaps |=
        overlap(data, bytes, frame.inputs[n], input_bytes(model.parameters[n], frame.sizes));
  }
  for (int n = 0; n < number; ++n) {
    overlaps |= overlap(data, bytes, frame.outputs[n], output_bytes(context, n));
  }
  if (!overlaps) return nullptr;
  return say(context, "the buffer of output \"%s\" overlaps another of the run's tensors", name);
}

const char* describe_fault(Context& context) {
  const char* text = context.model->checks[context.frame.fault - 1];
  const char* gap = nullptr;
  for (const char* at = text; (at = std::strstr(at, "{}")) != nullptr; ++at) gap = at;
  if (gap == nullptr) return text;
  return say(context, "%.*s%" PRId64 "%s", static_cast<int>(gap - text), text,
             context.frame.fault_value, gap + 2);
}

}  // namespace

const char* cinter_exported_create(const cinter_exported_model* model, int threads,
                                   Context** context) {
  if (context == nullptr) return "the place for the context is NULL";
  *context = nullptr;
  if (!host_has(model->features)) return model->lacks_isa;
  if (threads < 1) return "a context needs at least one thread";
  size_t dims = 0;
  for (const auto& result : std::span(model->results, model->result_count)) dims += result.rank;
  auto* made = static_cast<Context*>(std::calloc(1, sizeof(Context) + dims * sizeof(int64_t)));
  if (made == nullptr) return kNoMemory;
  made->model = model;
  made->frame.constants = model->constants;
  made->frame.output_dims = reinterpret_cast<int64_t*>(made + 1);
  made->frame.threads = std::min<int64_t>(threads, kMaxThreads);
  *context = made;
  return nullptr;
}

void cinter_exported_destroy(Context* context) {
  if (context != nullptr) std::free(context->frame.workspace);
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
  Frame& frame = context->frame;
  frame.sizes = sizes;
  const int64_t needed = reinterpret_cast<PlanFunction>(model.plan)(&frame);
  if (needed < 0) return model.guards[-1 - needed];
  for (int n = 0; n < model.result_count; ++n) {
    if (output_bytes(*context, n) <= kMaxBytes) continue;
    return say(*context, "output \"%s\" is over the size limit of 1 TiB", model.results[n].name);
  }
  if (needed <= context->capacity) return nullptr;
  void* memory = nullptr;
  if (needed > kMaxBytes || posix_memalign(&memory, kAlignment, needed) != 0) return kNoMemory;
  std::free(frame.workspace);
  frame.workspace = static_cast<std::byte*>(memory);
  context->capacity = needed;
  return nullptr;
}

const char* cinter_exported_run(Context* context, const int64_t* sizes, const void* const* inputs,
                                void* const* outputs) {
  if (const char* problem = cinter_exported_plan(context, sizes)) return problem;
  const cinter_exported_model& model = *context->model;
  Frame& frame = context->frame;
  frame.inputs = inputs;
  frame.outputs = outputs;
  frame.fault = 0;
  for (int n = 0; n < model.parameter_count; ++n) {
    if (const char* problem = check_input(*context, n)) return problem;
  }
  for (int n = 0; n < model.result_count; ++n) {
    if (const char* problem = check_output(*context, n)) return problem;
  }
  const DenormalScope denormals(model.flushes_denormals != 0 ? kFlushDenormals : denormal_mode());
  reinterpret_cast<RunFunction>(model.run)(&frame);
  return frame.fault != 0 ? describe_fault(*context) : nullptr;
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
  for (int64_t dim : std::span(dims, context->model->results[output].rank)) {
    count = dim < 0 ? kMaxBytes + 1 : times(count, dim);
  }
  return count;
}
