// Finding the parts of a Paddle model.
#include "frontend/formats/files.h"
#include "frontend/formats/pir_file.h"
#include "frontend/import/paddle/import.h"

namespace cinter::paddle {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) {
  std::string text = path.extension();
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

fs::path program_in(const fs::path& folder) {
  for (const char* name : {"__model__", "model"}) {
    if (fs::is_regular_file(folder / name)) return folder / name;
  }
  std::set<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    const auto has_twin = [&](const char* extension) {
      return fs::exists(fs::path(path).replace_extension(extension));
    };
    // Other JSON files, such as configurations, often lie beside a model.
    if (extension_of(path) == ".pdmodel" ||
        (extension_of(path) == ".json" && has_twin(".pdiparams") && !has_twin(".pdmodel"))) {
      found.insert(path);
    }
  }
  if (found.size() != 1) {
    fail<FileError>("the folder holds {} Paddle programs; name the model's file", found.size());
  }
  return *found.begin();
}

/// The combined file if there is one, and otherwise the folder.
fs::path parameters_beside(const fs::path& program) {
  if (program.has_extension()) return fs::path(program).replace_extension(".pdiparams");
  const fs::path folder = program.has_parent_path() ? program.parent_path() : ".";
  for (const char* name : {"__params__", "params"}) {
    if (fs::is_regular_file(folder / name)) return folder / name;
  }
  return folder;
}

}  // namespace

bool is_model(const fs::path& path) {
  return fs::is_directory(path) || path.filename() == "__model__" ||
         extension_of(path) == ".pdmodel" || extension_of(path) == ".json";
}

formats::PaddleModel read_model(const fs::path& path, const fs::path& params) {
  const fs::path program = fs::is_directory(path) ? program_in(path) : path;
  const auto parse =
      extension_of(program) == ".json" ? formats::parse_pir : formats::parse_program_desc;
  formats::PaddleModel model = parse(formats::read_program_file(program));
  read_parameters(model, program, params.empty() ? parameters_beside(program) : params,
                  !params.empty());
  return model;
}

bool is_program(std::string_view bytes) {
  // A ProgramDesc starts with its blocks, as field 1. In an ONNX model that field is a number.
  constexpr char kFirstFieldIsMessage = 1 << 3 | 2;
  return bytes.starts_with(kFirstFieldIsMessage) || formats::looks_like_pir(bytes);
}

formats::PaddleModel parse_model(std::string_view program, std::string_view params,
                                 const fs::path& params_file) {
  formats::PaddleModel model =
      (formats::looks_like_pir(program) ? formats::parse_pir
                                        : formats::parse_program_desc)(program);
  if (!params.empty()) {
    parse_parameters(model, params);
  } else if (!params_file.empty()) {
    read_parameters(model, params_file, params_file, true);
  } else if (!model.declared_parameters.empty()) {
    throw InputError("this is a Paddle program, so it needs its combined parameter file too");
  }
  return model;
}

}  // namespace cinter::paddle
