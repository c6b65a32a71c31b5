#pragma once

#include "frontend/compile/source.h"
#include "frontend/formats/paddle_file.h"

namespace cinter::paddle {

/// By its name: a folder, a `__model__`, a `.pdmodel` or a `.json`.
bool is_model(const std::filesystem::path& path);

/// The program and its parameters. `params` is empty if they are in the usual place.
formats::PaddleModel read_model(const std::filesystem::path& path,
                                const std::filesystem::path& params);

/// By the contents of its file.
bool is_program(std::string_view bytes);

/// The same from the contents of the files. `params_file` stands in for `params` if that is empty.
formats::PaddleModel parse_model(std::string_view program, std::string_view params,
                                 const std::filesystem::path& params_file);

/// `outputs` may name inner variables. If it is empty, the model's own are used.
frontend::Source import(formats::PaddleModel model, std::vector<std::string> outputs);

}  // namespace cinter::paddle
