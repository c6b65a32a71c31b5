#include "tests/fuzz/model.h"

#include "frontend/compile/source.h"
#include "hlir/reference/interpreter.h"
#include "hlir/tracing/computed_sizes.h"
#include "runtime/tensor/memory.h"

namespace cinter::fuzz {
namespace {

constexpr int64_t kOpenSize = 4;
constexpr int64_t kMaxInputElements = 1 << 12;
constexpr int64_t kAllowance = 1 << 14;

/// Ones, which are valid as sizes, axes and indices more often than other numbers are.
Tensors sample_for(const frontend::Source& source) {
  Tensors sample;
  for (const TensorInfo& input : source.inputs) {
    const auto shape =
        transformed(input.shape, [](const Dim& dim) { return dim.constant().value_or(kOpenSize); });
    if (runtime::checked_size(input.dtype, shape) > kMaxInputElements) return {};
    Tensor& tensor = sample[input.name] = Tensor(input.dtype, shape);
    for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, 1);
  }
  return sample;
}

void unless_refused(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("internal error in cinter at") != std::string::npos)
      throw;
  }
}

void trace(const frontend::Source& source, const Tensors& sample) {
  hlir::Trace trace(sample);
  const hlir::Trace::Scope scope(trace);
  const hlir::Graph graph = hlir::graph_of(source.trace());
  verify(graph);
  if (sample.size() != source.inputs.size()) return;
  hlir::Interpreter interpreter(kAllowance);
  interpreter.bind(graph, sample);
  interpreter.run(graph);
}

}  // namespace

void try_model(const std::filesystem::path& path) {
  unless_refused([&] {
    const Program program = read_program(path);
    unless_refused([&] { trace(program.source(), {}); });
    if (const Tensors sample = sample_for(program.source()); !sample.empty())
      trace(program.source(), sample);
  });
}

}  // namespace cinter::fuzz
