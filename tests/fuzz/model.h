#pragma once

#include <filesystem>
#include <string_view>

namespace cinter::fuzz {

/// A Paddle fuzzer's input is a program of either form, and then this and its parameter file.
constexpr std::string_view kBeforeParameters = "\n--parameters--\n";

/// Reads the model and builds its graph. If that is small, the interpreter runs it, which shows
/// reads outside a tensor that an importer let through. An `Error` that names a cause is a right
/// answer. An internal error, or any other exception, gets out.
void try_model(const std::filesystem::path& path);

}  // namespace cinter::fuzz
