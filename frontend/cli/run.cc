#include <cctype>
#include <set>

#include "frontend/cli/commands.h"
#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "runtime/support.h"

namespace cinter::cli {
namespace {

namespace fs = std::filesystem;

/// A tensor's name is data, so nothing in it may lead out of the folder.
std::string file_name(std::string name, std::set<std::string>& taken) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c == '/' || c == '\\' || std::iscntrl(c) != 0; }, '_');
  std::string unique = name;
  for (int n = 2; !taken.insert(unique).second; ++n) unique = fmt::format("{}_{}", name, n);
  return unique + ".npy";
}

void summarise(const std::string& name, const Tensor& tensor) {
  constexpr int64_t kShown = 8;
  std::vector<Scalar> first;
  for (int64_t n = 0; n < std::min(tensor.size(), kShown); ++n) first.push_back(tensor.at(n));
  fmt::print("{}: {} = [{}{}]", name, tensor, join(first), tensor.size() > kShown ? ", ..." : "");
  if (!tensor.offsets().empty()) fmt::print(", offsets {}", join(tensor.offsets(), ","));
  fmt::print("\n");
}

}  // namespace

void run(const Arguments& arguments) {
  auto targets = transformed(arguments.outputs, split_assignment);
  const auto read_for = [&](const auto& wanted) {
    return read_model(arguments,
                      transformed(wanted, [](const auto& target) { return target.first; }));
  };
  Program program = arguments.output_dir.empty() ? read_for(targets) : read_model(arguments);
  if (!arguments.output_dir.empty()) {
    std::set<std::string> taken;
    for (const std::string& name : program.output_names())
      targets.emplace_back(name, fs::path(arguments.output_dir) / file_name(name, taken));
    if (!arguments.outputs.empty()) program = read_for(targets);  // Those may be inner tensors.
  }
  const Tensors inputs = gather_inputs(program, arguments, false);
  const Tensors outputs = compile(program, arguments.options).run(inputs);

  if (targets.empty()) {
    for (const std::string& name : program.output_names()) summarise(name, outputs.at(name));
  }
  std::error_code reported_by_the_write;
  if (!arguments.output_dir.empty())
    fs::create_directories(arguments.output_dir, reported_by_the_write);
  formats::write_files(transformed(targets, [&](const auto& target) {
    return std::pair(fs::path(target.second), formats::to_npy(outputs.at(target.first)));
  }));
}

}  // namespace cinter::cli
