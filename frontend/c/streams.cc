#include "cinter/streams.h"

#include "frontend/c/crossing.h"

using namespace cinter;
using namespace cinter::c;

struct cinter_streams {
  Streams streams;
  Outputs outputs;
  /// What `cinter_streams_state` last gave.
  Tensors state;
  std::vector<cinter_tensor> described;
};

namespace {

cinter_streams& own(cinter_streams* streams) { return *present(streams, "the set of streams"); }

}  // namespace

cinter_status cinter_streams_new(const cinter_model* model, int64_t count, const cinter_tie* ties,
                                 size_t tie_count, const cinter_tensor* initial,
                                 size_t initial_count, cinter_streams** streams) {
  return guarded([&] {
    *present(streams, "the place for the streams") = nullptr;
    const Stream::Ties tied = ties_of(ties, tie_count);
    const Model& each = present(model, "the model")->model;
    *streams = new cinter_streams{Streams(each, count, tied, views_of(initial, initial_count)),
                                  Outputs(each, tied)};
  });
}

void cinter_streams_free(cinter_streams* streams) { delete streams; }

int64_t cinter_streams_count(const cinter_streams* streams) {
  return streams != nullptr ? streams->streams.size() : 0;
}

cinter_status cinter_streams_resize(cinter_streams* streams, int64_t count) {
  return guarded([&] { own(streams).streams.resize(count); });
}

cinter_status cinter_streams_bind_output(cinter_streams* streams, const cinter_tensor* buffer) {
  return guarded([&] { own(streams).outputs.bind(buffer); });
}

cinter_status cinter_streams_run(cinter_streams* streams, const cinter_tensor* frames,
                                 size_t frame_count, const int64_t* active, size_t active_count) {
  return guarded([&] {
    own(streams).outputs.fill([&](Tensors& outputs) {
      const Tensors views = views_of(frames, frame_count);
      active == nullptr&& active_count == 0
          ? streams->streams.run(views, outputs)
          : streams->streams.run(views, array(active, active_count, "the list of active streams"),
                                 outputs);
    });
  });
}

void cinter_streams_cancel(cinter_streams* streams) {
  if (streams != nullptr) streams->streams.cancel();
}

cinter_status cinter_streams_output(const cinter_streams* streams, const char* name,
                                    cinter_tensor* output) {
  return guarded([&] {
    const Tensors& outputs = present(streams, "the set of streams")->outputs.last();
    *present(output, "the place for the output") = find_in(outputs, name, "untied output");
  });
}

cinter_status cinter_streams_reset(cinter_streams* streams, int64_t stream) {
  return guarded([&] { own(streams).streams.reset(stream); });
}

cinter_status cinter_streams_state(cinter_streams* streams, int64_t stream,
                                   const cinter_tensor** tensors, size_t* count) {
  return guarded([&] {
    cinter_streams& set = own(streams);
    set.state = set.streams.state(stream);
    set.described =
        transformed(set.state, [](const auto& each) { return describe(each.first, each.second); });
    *present(tensors, "the place for the tensors") = set.described.data();
    *present(count, "the place for their count") = set.described.size();
  });
}

cinter_status cinter_streams_restore(cinter_streams* streams, int64_t stream,
                                     const cinter_tensor* tensors, size_t count) {
  return guarded([&] { own(streams).streams.restore(stream, views_of(tensors, count)); });
}
