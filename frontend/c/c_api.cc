#include "cinter/c_api.h"

#include "cinter/stream.h"
#include "cinter/tune.h"
#include "frontend/compile/settings.h"
#include "runtime/support.h"
#include "runtime/tensor/memory.h"

using namespace cinter;

struct cinter_model {
  Model model;
  /// Of the inputs, with -1 for an open size.
  std::vector<std::vector<int64_t>> shapes;
  Program program;
  Options options;
};

struct cinter_context {
  Stream stream;
  Tensors outputs;
  bool has_outputs = false;
};

namespace {

static_assert(static_cast<DType>(CINTER_BOOL) == DType::boolean &&
              static_cast<DType>(CINTER_U8) == DType::u8 &&
              static_cast<DType>(CINTER_F64) == DType::f64 &&
              static_cast<DType>(CINTER_U2) == DType::u2);

thread_local std::string last_error;

cinter_status record(cinter_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

template <class Function>
cinter_status guarded(Function function) noexcept {
  try {
    function();
    return CINTER_OK;
  } catch (const InputError& error) {
    return record(CINTER_BAD_INPUT, error.what());
  } catch (const ShapeError& error) {
    return record(CINTER_BAD_INPUT, error.what());
  } catch (const FileError& error) {
    return record(CINTER_BAD_FILE, error.what());
  } catch (const UnsupportedError& error) {
    return record(CINTER_UNSUPPORTED, error.what());
  } catch (const CancelledError& error) {
    return record(CINTER_CANCELLED, error.what());
  } catch (const std::exception& error) {
    return record(CINTER_FAILED, error.what());
  } catch (...) {
    return record(CINTER_FAILED, "unknown error");
  }
}

template <class T>
T* present(T* pointer, const char* what) {
  if (pointer == nullptr) fail<InputError>("{} is NULL", what);
  return pointer;
}

template <class T>
std::span<const T> array(const T* items, size_t count, const char* what) {
  return {count > 0 ? present(items, what) : items, count};
}

Tensor view_of(const cinter_tensor& tensor) {
  const char* name = present(tensor.name, "a tensor's name");
  try {
    if (tensor.dtype < CINTER_BOOL || tensor.dtype > CINTER_U2) {
      fail<InputError>("{} is no dtype", tensor.dtype);
    }
    if (tensor.rank < 0 || tensor.rank > runtime::kMaxRank) {
      fail<InputError>("{} is no rank", tensor.rank);
    }
    const auto shape = array(tensor.shape, tensor.rank, "its shape");
    Tensor view =
        Tensor::view(static_cast<DType>(tensor.dtype), {shape.begin(), shape.end()}, tensor.data);
    view.set_offsets(array(tensor.offsets, tensor.offset_count, "its list of offsets"));
    return view;
  } catch (const Error&) {
    rethrow_in(fmt::format("tensor \"{}\"", name));
  }
}

Tensors views_of(const cinter_tensor* tensors, size_t count) {
  Tensors views;
  for (const cinter_tensor& tensor : array(tensors, count, "the list of tensors")) {
    Tensor view = view_of(tensor);
    if (!views.emplace(tensor.name, std::move(view)).second) {
      fail<InputError>("input \"{}\" is given twice", tensor.name);
    }
  }
  return views;
}

cinter_tensor describe(const std::string& name, const Tensor& tensor) {
  return {name.c_str(),
          static_cast<int32_t>(tensor.dtype()),
          tensor.rank(),
          tensor.shape().data(),
          const_cast<void*>(tensor.data()),
          tensor.offsets().empty() ? nullptr : tensor.offsets().data(),
          tensor.offsets().size()};
}

frontend::Settings parse_settings(const char* const* options) {
  frontend::Settings settings;
  for (; options != nullptr && *options != nullptr; ++options) {
    const std::string_view text = *options;
    const size_t at = text.find('=');
    if (at == std::string_view::npos) fail<InputError>("\"{}\" is not NAME=VALUE", text);
    settings.set(text.substr(0, at), text.substr(at + 1));
  }
  return settings;
}

template <class Read>
cinter_status load_with(const char* const* options, cinter_model** model, Read read) {
  return guarded([&] {
    *present(model, "the place for the model") = nullptr;
    const frontend::Settings settings = parse_settings(options);
    const Program program = read(settings.reading);
    const auto shape_of = [](const TensorInfo& input) {
      return transformed(input.shape, [](const Dim& dim) { return dim.constant().value_or(-1); });
    };
    *model = new cinter_model{compile(program, settings.options),
                              transformed(program.inputs(), shape_of), program, settings.options};
  });
}

/// Tunes with `search`, whose limit is an error or a time, and writes the file.
TuneResult tune_into(const char* path, decltype(tune) search, const cinter_model* model,
                     const cinter_tensor* inputs, size_t each, size_t count, double limit) {
  present(path, "the path");
  std::vector<Tensors> samples;
  while (samples.size() < count)
    samples.push_back(
        views_of(present(inputs, "the list of tensors") + samples.size() * each, each));
  TuneResult result = search(present(model, "the model")->program, samples, limit, model->options);
  write_tuning(result.tuning, path);
  return result;
}

}  // namespace

const char* cinter_version(void) { return CINTER_VERSION; }
const char* cinter_last_error(void) { return last_error.c_str(); }

cinter_status cinter_model_load(const char* path, const char* const* options,
                                cinter_model** model) {
  return load_with(options, model, [&](const ReadOptions& reading) {
    return read_program(present(path, "the path"), reading);
  });
}

cinter_status cinter_model_load_bytes(const void* data, size_t size, const void* params,
                                      size_t params_size, const char* const* options,
                                      cinter_model** model) {
  return load_with(options, model, [&](const ReadOptions& reading) {
    return read_program_bytes(
        array(static_cast<const std::byte*>(data), size, "the model's data"), reading,
        array(static_cast<const std::byte*>(params), params_size, "the parameters' data"));
  });
}

void cinter_model_free(cinter_model* model) { delete model; }

size_t cinter_model_input_count(const cinter_model* model) {
  return model != nullptr ? model->shapes.size() : 0;
}

cinter_status cinter_model_input(const cinter_model* model, size_t index, cinter_tensor* input) {
  return guarded([&] {
    if (index >= present(model, "the model")->shapes.size()) {
      fail<InputError>("the model has no input {}", index);
    }
    const TensorInfo& info = model->model.inputs()[index];
    *present(input, "the place for the input") = {
        info.name.c_str(), static_cast<int32_t>(info.dtype),
        static_cast<int32_t>(info.shape.size()), model->shapes[index].data()};
  });
}

size_t cinter_model_default_count(const cinter_model* model) {
  return model != nullptr ? model->model.defaults().size() : 0;
}

cinter_status cinter_model_default(const cinter_model* model, size_t index, cinter_tensor* input) {
  return guarded([&] {
    const Tensors& defaults = present(model, "the model")->model.defaults();
    if (index >= defaults.size()) fail<InputError>("the model has no default {}", index);
    const auto& [name, value] = *std::next(defaults.begin(), static_cast<ptrdiff_t>(index));
    *present(input, "the place for the input") = describe(name, value);
  });
}

size_t cinter_model_output_count(const cinter_model* model) {
  return model != nullptr ? model->model.output_names().size() : 0;
}

const char* cinter_model_output_name(const cinter_model* model, size_t index) {
  if (index >= cinter_model_output_count(model)) return nullptr;
  return model->model.output_names()[index].c_str();
}

cinter_status cinter_model_tune(const cinter_model* model, const cinter_tensor* inputs,
                                size_t input_count, size_t sample_count, double max_error,
                                const char* path, double* error, double* speed_up) {
  return guarded([&] {
    const TuneResult result =
        tune_into(path, tune, model, inputs, input_count, sample_count, max_error);
    if (error != nullptr) *error = result.error;
    if (speed_up != nullptr) *speed_up = result.speed_up;
  });
}

cinter_status cinter_model_tune_plans(const cinter_model* model, const cinter_tensor* inputs,
                                      size_t input_count, size_t sample_count, double seconds,
                                      const char* path, double* speed_up) {
  return guarded([&] {
    const TuneResult result =
        tune_into(path, tune_plans, model, inputs, input_count, sample_count, seconds);
    if (speed_up != nullptr) *speed_up = result.speed_up;
  });
}

cinter_status cinter_context_new(const cinter_model* model, cinter_context** context) {
  return cinter_context_new_stream(model, nullptr, 0, nullptr, 0, context);
}

cinter_status cinter_context_new_stream(const cinter_model* model, const cinter_tie* ties,
                                        size_t tie_count, const cinter_tensor* initial,
                                        size_t initial_count, cinter_context** context) {
  return guarded([&] {
    *present(context, "the place for the context") = nullptr;
    Stream::Ties tied;
    for (const cinter_tie& tie : array(ties, tie_count, "the list of ties")) {
      if (!tied.emplace(present(tie.output, "an output"), present(tie.input, "an input")).second) {
        fail<InputError>("output \"{}\" is tied twice", tie.output);
      }
    }
    Tensors outputs;
    for (const std::string& name : present(model, "the model")->model.output_names()) {
      if (!tied.contains(name)) outputs[name];
    }
    *context = new cinter_context{Stream(model->model, tied, views_of(initial, initial_count)),
                                  std::move(outputs)};
  });
}

void cinter_context_free(cinter_context* context) { delete context; }

cinter_status cinter_context_bind_output(cinter_context* context, const cinter_tensor* buffer) {
  return guarded([&] {
    const std::string_view name = present(present(buffer, "the buffer")->name, "its name");
    const auto found = present(context, "the context")->outputs.find(name);
    if (found == context->outputs.end()) fail<InputError>("\"{}\" is no untied output", name);
    found->second = buffer->data != nullptr ? view_of(*buffer) : Tensor();
    context->has_outputs = false;
  });
}

cinter_status cinter_context_run(cinter_context* context, const cinter_tensor* inputs,
                                 size_t count) {
  return guarded([&] {
    present(context, "the context")->has_outputs = false;
    context->stream.run(views_of(inputs, count), context->outputs);
    context->has_outputs = true;
  });
}

void cinter_context_cancel(cinter_context* context) {
  if (context != nullptr) context->stream.context().cancel();
}

cinter_status cinter_context_output(const cinter_context* context, const char* name,
                                    cinter_tensor* output) {
  return guarded([&] {
    if (!present(context, "the context")->has_outputs) throw InputError("no run has left outputs");
    present(output, "the place for the output");
    const std::string_view wanted = present(name, "the name");
    const Stream& stream = context->stream;
    if (const auto own = context->outputs.find(wanted); own != context->outputs.end()) {
      *output = describe(own->first, own->second);
    } else if (const auto tie = stream.ties().find(wanted); tie != stream.ties().end()) {
      *output = describe(tie->first, stream.state().at(tie->second));
    } else {
      fail<InputError>("unknown output \"{}\"", wanted);
    }
  });
}

cinter_status cinter_context_reset(cinter_context* context) {
  return guarded([&] {
    present(context, "the context")->has_outputs = false;
    context->stream.reset();
  });
}
