#include "cinter/tune.h"
#include "frontend/c/crossing.h"
#include "frontend/compile/settings.h"

using namespace cinter;
using namespace cinter::c;

struct cinter_context {
  Stream stream;
  Outputs outputs;
};

namespace {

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
    const Stream::Ties tied = ties_of(ties, tie_count);
    const Model& own = present(model, "the model")->model;
    *context =
        new cinter_context{Stream(own, tied, views_of(initial, initial_count)), Outputs(own, tied)};
  });
}

void cinter_context_free(cinter_context* context) { delete context; }

cinter_status cinter_context_bind_output(cinter_context* context, const cinter_tensor* buffer) {
  return guarded([&] { present(context, "the context")->outputs.bind(buffer); });
}

cinter_status cinter_context_run(cinter_context* context, const cinter_tensor* inputs,
                                 size_t count) {
  return guarded([&] {
    present(context, "the context")->outputs.fill([&](Tensors& outputs) {
      context->stream.run(views_of(inputs, count), outputs);
    });
  });
}

void cinter_context_cancel(cinter_context* context) {
  if (context != nullptr) context->stream.context().cancel();
}

cinter_status cinter_context_output(const cinter_context* context, const char* name,
                                    cinter_tensor* output) {
  return guarded([&] {
    const Tensors& untied = present(context, "the context")->outputs.last();
    const Stream& stream = context->stream;
    const auto tie = stream.ties().find(std::string_view(present(name, "the name")));
    *present(output, "the place for the output") =
        tie != stream.ties().end() ? describe(tie->first, stream.state().at(tie->second))
                                   : find_in(untied, name, "output");
  });
}

cinter_status cinter_context_reset(cinter_context* context) {
  return guarded([&] {
    present(context, "the context")->outputs.forget();
    context->stream.reset();
  });
}
