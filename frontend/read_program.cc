#include <set>

#include "backends/llvm/digest.h"
#include "cinter/model.h"
#include "frontend/formats/files.h"
#include "frontend/formats/limits.h"
#include "frontend/onnx/import.h"
#include "frontend/paddle/import.h"
#include "runtime/fork.h"
#include "runtime/memory.h"

namespace cinter {
namespace {

namespace fs = std::filesystem;

frontend::Source read_source(const fs::path& path, const ReadOptions& options) {
  if (paddle::is_model(path))
    return paddle::import(paddle::read_model(path, options.params), options.outputs);
  if (!options.params.empty()) throw InputError("only a Paddle model has a parameter file");
  return onnx::import(formats::parse_onnx(formats::read_program_file(path), path), options.outputs);
}

/// Declared sizes are only hints, so they have no limit until a run brings them.
void require_within_limits(const std::vector<TensorInfo>& inputs) {
  if (std::ssize(inputs) > formats::kMaxInputs)
    fail<UnsupportedError>("it has more than {} inputs", formats::kMaxInputs);
  for (const TensorInfo& input : inputs) {
    if (input.shape.size() > runtime::kMaxRank) {
      fail<ShapeError>("input \"{}\": rank {} is over the limit of {}", input.name,
                       input.shape.size(), runtime::kMaxRank);
    }
  }
}

/// A run returns its outputs by name, so a name that is asked for twice is computed once.
void drop_repeated_outputs(frontend::Source& source) {
  const auto first_of_each = [](auto list, auto name_of) {
    std::set<std::string> seen;
    std::erase_if(
        list, [&](const auto& each) { return !seen.insert(std::invoke(name_of, each)).second; });
    return list;
  };
  source.outputs = first_of_each(std::move(source.outputs), std::identity());
  source.trace = [first_of_each, trace = std::move(source.trace)] {
    return first_of_each(trace(), &hlir::Output::name);
  };
}

}  // namespace

Program read_program(const fs::path& path, const ReadOptions& options) {
  const runtime::ForkGuard guard;
  try {
    std::vector<fs::path> files;
    std::string digests;
    const formats::ReadObserver observer([&](const fs::path& file, std::string_view bytes) {
      if (!contains(files, file)) files.push_back(file);
      digests += backends::digest(bytes);
    });
    frontend::Source source = read_source(path, options);
    require_within_limits(source.inputs);
    drop_repeated_outputs(source);
    source.files = std::move(files);
    source.digest = backends::digest(digests);
    if (source.outputs.empty()) throw FileError("the model has no outputs");
    source.name = path.string();
    return Program(std::make_shared<frontend::Source>(std::move(source)));
  } catch (const Error&) {
    rethrow_in(path.string());
  } catch (const fs::filesystem_error& error) {
    fail<FileError>("{}: {}", path.string(), error.code().message());
  }
}

}  // namespace cinter
