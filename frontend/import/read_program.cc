
#include "backends/llvm/digest.h"
#include "frontend/formats/files.h"
#include "frontend/formats/limits.h"
#include "frontend/import/onnx/import.h"
#include "frontend/import/paddle/import.h"
#include "runtime/tensor/memory.h"
#include "runtime/threads/fork.h"

namespace cinter {
namespace {

namespace fs = std::filesystem;

void refuse_params(const ReadOptions& options, bool has_params) {
  if (has_params || !options.params.empty())
    throw InputError("only a Paddle model has a parameter file");
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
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

/// `contents` is what `import` uses beside the files that it reads.
Program make_program(const std::string& name, const std::vector<std::string_view>& contents,
                     const std::function<frontend::Source()>& import) {
  const runtime::ForkGuard guard;
  try {
    std::vector<fs::path> files;
    std::string digests;
    for (const std::string_view bytes : contents) {
      if (!bytes.empty()) digests += backends::digest(bytes);
    }
    const formats::ReadObserver observer([&](const fs::path& file, std::string_view bytes) {
      if (!contains(files, file)) files.push_back(file);
      digests += backends::digest(bytes);
    });
    frontend::Source source = import();
    require_within_limits(source.inputs);
    drop_repeated_outputs(source);
    source.files = std::move(files);
    source.digest = backends::digest(digests);
    if (source.outputs.empty()) throw FileError("the model has no outputs");
    source.name = name;
    return Program(std::make_shared<frontend::Source>(std::move(source)));
  } catch (const Error&) {
    rethrow_in(name);
  } catch (const fs::filesystem_error& error) {
    fail<FileError>("{}: {}", name, error.code().message());
  }
}

}  // namespace

Program read_program(const fs::path& path, const ReadOptions& options) {
  return make_program(path.string(), {}, [&] {
    if (paddle::is_model(path))
      return paddle::import(paddle::read_model(path, options.params), options.outputs);
    refuse_params(options, false);
    return onnx::import(formats::read_onnx(path), options.outputs);
  });
}

Program read_program_bytes(std::span<const std::byte> model, const ReadOptions& options,
                           std::span<const std::byte> params) {
  const std::string_view bytes = as_text(model);
  return make_program("the model's bytes", {bytes, as_text(params)}, [&] {
    formats::require_program(bytes);
    if (!paddle::is_program(bytes)) {
      refuse_params(options, !params.empty());
      return onnx::import(formats::parse_onnx(bytes), options.outputs);
    }
    return paddle::import(paddle::parse_model(bytes, as_text(params), options.params),
                          options.outputs);
  });
}

}  // namespace cinter
