// What runs a model: the model itself, a context, a stream, and many streams.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>

#include "cinter/streams.h"
#include "frontend/python/interface.h"
#include "runtime/support.h"
#include "runtime/threads/fork.h"

namespace cinter::python {
namespace {

struct SharedModel {
  Program program;
  Model model;
  Interface interface{program};
};

/// What serves one thread at a time. Without the GIL, two could be in it at once.
template <class Runner>
class OneAtATime {
 public:
  OneAtATime(Runner runner, Interface interface)
      : interface(std::move(interface)), runner_(std::move(runner)) {}

  /// Returns `use(runner)`. Waiting under the GIL would keep a run from asking about signals.
  template <class Use>
  auto with(Use use) {
    const nb::gil_scoped_release released;
    const runtime::Lock lock(mutex_);
    return use(runner_);
  }

  /// `more` comes between the inputs and the outputs.
  template <class... More>
  nb::dict run(nb::handle inputs, nb::handle out, const More&... more) {
    return interface.call(inputs, out, [&](const Tensors& given, Tensors& results) {
      const runtime::Lock lock(mutex_);
      runner_.run(given, more..., results);
    });
  }

  /// For `cancel`, which must not wait for the run.
  Runner& unlocked() { return runner_; }

  const Interface interface;

 private:
  Runner runner_;
  std::mutex mutex_;
};

/// The part that has the threads and the profile.
template <class Runner>
auto& controls_of(Runner& runner) {
  if constexpr (std::is_same_v<Runner, Stream>) {
    return runner.context();
  } else {
    return runner;
  }
}

template <class Runner>
nb::class_<OneAtATime<Runner>> bind_runner(nb::module_& module, const char* name) {
  using Self = OneAtATime<Runner>;
  const auto profile = [](Self& self) {
    return transformed(
        self.with([](Runner& x) { return controls_of(x).profile(); }),
        [](const StepTime& step) { return std::pair(decoded(step.kernel), step.seconds); });
  };
  const auto set_threads = [](Self& self, int threads) {
    self.with([&](Runner& x) { controls_of(x).set_threads(threads); });
  };
  return nb::class_<Self>(module, name)
      .def("run", &Self::template run<>, nb::arg(), nb::arg().none())
      .def("cancel", [](Self& self) { controls_of(self.unlocked()).cancel(); })
      .def("threads",
           [](Self& self) { return self.with([](Runner& x) { return controls_of(x).threads(); }); })
      .def("set_threads", set_threads)
      .def("profile", profile);
}

void bind_model(nb::module_& module) {
  const auto start = [](SharedModel* self, const Program& program, const SettingList& settings) {
    const Model model = [&] {
      const nb::gil_scoped_release released;
      return compile(program, parse(settings).options);
    }();
    new (self) SharedModel{program, model};
  };
  const auto run = [](const SharedModel& self, nb::handle inputs, nb::handle out) {
    return self.interface.call(inputs, out, [&](const Tensors& given, Tensors& results) {
      self.model.run(given, results);
    });
  };
  nb::class_<SharedModel>(module, "Model")
      .def("__init__", start)
      .def("run", run, nb::arg(), nb::arg().none())
      .def("cancel", [](const SharedModel& self) { self.model.cancel(); })
      .def("ops", [](const SharedModel& self) { return self.model.ops(); })
      .def("compilations", [](const SharedModel& self) { return self.model.compilations(); })
      .def("cache_hits", [](const SharedModel& self) { return self.model.cache_hits(); });
}

void bind_context(nb::module_& module) {
  using Self = OneAtATime<Context>;
  const auto start = [](Self* self, const SharedModel& of) {
    new (self) Self(Context(of.model), of.interface);
  };
  bind_runner<Context>(module, "Context")
      .def("__init__", start)
      .def("workspace_bytes",
           [](Self& self) { return self.with(std::mem_fn(&Context::workspace_bytes)); });
}

void bind_stream(nb::module_& module) {
  using Self = OneAtATime<Stream>;
  const auto start = [](Self* self, const SharedModel& of, const Stream::Ties& ties,
                        nb::handle initial) {
    new (self) Self(Stream(of.model, ties, of.interface.inputs(initial).tensors),
                    Interface(of.program, ties));
  };
  bind_runner<Stream>(module, "Stream")
      .def("__init__", start)
      .def("reset", [](Self& self) { self.with(std::mem_fn(&Stream::reset)); })
      .def("state", [](Self& self) { return to_arrays(self.with(std::mem_fn(&Stream::state))); });
}

void bind_streams(nb::module_& module) {
  using Self = OneAtATime<Streams>;
  const auto start = [](Self* self, const SharedModel& of, int64_t count, const Stream::Ties& ties,
                        nb::handle initial) {
    new (self) Self(Streams(of.model, count, ties, of.interface.inputs(initial).tensors),
                    Interface(of.program, ties, Lists::stacked));
  };
  const auto reset = [](Self& self, std::optional<int64_t> stream) {
    self.with([&](Streams& all) { stream ? all.reset(*stream) : all.reset(); });
  };
  const auto state = [](Self& self, int64_t stream) {
    return to_arrays(self.with([&](Streams& all) { return all.state(stream); }));
  };
  const auto restore = [](Self& self, int64_t stream, nb::handle saved) {
    const Borrowed given = self.interface.inputs(saved);
    self.with([&](Streams& all) { all.restore(stream, given.tensors); });
  };
  bind_runner<Streams>(module, "Streams")
      .def("__init__", start)
      .def("run_some", &Self::run<std::vector<int64_t>>, nb::arg(), nb::arg().none(), nb::arg())
      .def("size", [](Self& self) { return self.with(std::mem_fn(&Streams::size)); })
      .def("resize",
           [](Self& self, int64_t count) { self.with([&](Streams& all) { all.resize(count); }); })
      .def("reset", reset, nb::arg().none())
      .def("state", state)
      .def("restore", restore)
      .def("why_apart",
           [](Self& self) { return decoded(self.with(std::mem_fn(&Streams::why_apart))); });
}

}  // namespace

void bind_running(nb::module_& module) {
  bind_model(module);
  bind_context(module);
  bind_stream(module);
  bind_streams(module);
}

}  // namespace cinter::python
