// The tuning file, which is JSON.
#include <nlohmann/json.hpp>

#include "cinter/tune.h"
#include "frontend/compile/settings.h"
#include "frontend/formats/files.h"
#include "runtime/support.h"

namespace cinter {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kVersionKey = "cinter_tuning";
constexpr int kVersion = 1;

}  // namespace

std::string format_tuning(const Tuning& tuning) {
  Json file = {{kVersionKey, kVersion}, {"model", tuning.model}, {"precisions", Json::object()}};
  for (const auto& [layer, precision] : tuning.precisions)
    file["precisions"][layer] = frontend::name_of(precision);
  if (!tuning.plans.empty()) {
    file["machine"] = tuning.machine;
    file["plans"] = tuning.plans;
  }
  return file.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Tuning parse_tuning(std::string_view text) {
  try {
    const Json file = Json::parse(text);
    if (file.at(kVersionKey) != kVersion) {
      fail<FileError>("it is a tuning file of version {}, and this cinter reads version {}",
                      file.at(kVersionKey).dump(), kVersion);
    }
    Tuning tuning{file.at("model")};
    for (const auto& [layer, name] :
         file.at("precisions").get<std::map<std::string, std::string>>()) {
      try {
        tuning.precisions[layer] = frontend::parse_precision(name);
      } catch (const InputError& error) {
        fail<FileError>("layer \"{}\": {}", layer, error.what());
      }
    }
    if (file.contains("plans")) {
      file.at("machine").get_to(tuning.machine);
      file.at("plans").get_to(tuning.plans);
    }
    return tuning;
  } catch (const Json::exception& error) {
    fail<FileError>("this is no tuning file, which is JSON in UTF-8: {}", error.what());
  }
}

Tuning read_tuning(const std::filesystem::path& path) {
  try {
    return parse_tuning(formats::read_file(path));
  } catch (const Error&) {
    rethrow_in(path.string());
  }
}

void write_tuning(const Tuning& tuning, const std::filesystem::path& path) {
  formats::write_files({{path, format_tuning(tuning)}});
}

}  // namespace cinter
