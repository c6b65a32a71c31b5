#pragma once

#include "frontend/formats/paddle_file.h"
#include "frontend/source.h"

namespace cinter::paddle {

/// By its name: a folder, a `__model__`, a `.pdmodel` or a `.json`.
bool is_model(const std::filesystem::path& path);

/// The program and its parameters. `params` is empty if they are in the usual place.
formats::PaddleModel read_model(const std::filesystem::path& path,
                                const std::filesystem::path& params);

/// `outputs` may name inner variables. If it is empty, the model's own are used.
frontend::Source import(formats::PaddleModel model, std::vector<std::string> outputs);

}  // namespace cinter::paddle
