#include "frontend/import/paddle/node.h"
#include "tests/fuzz/model.h"
#include "tests/fuzz/mutate.h"
#include "tests/support/support.h"

namespace cinter::fuzz {
namespace {

struct Files {
  explicit Files(std::string_view input) : program(input.substr(0, input.find(kBeforeParameters))) {
    parameters = input.substr(std::min(input.size(), program.size() + kBeforeParameters.size()));
  }
  bool is_json() const { return program.starts_with('{'); }

  std::string program, parameters;
};

}  // namespace

std::string mutate_input(std::string_view input, std::string_view donor, unsigned seed) {
  static const Vocabulary kVocabulary = [] {
    Vocabulary words;
    for (const auto& [op, row] : paddle::operators())
      words.add(op, fmt::format("{} {} {}", row.inputs, row.outputs, row.attributes));
    return words;
  }();
  Mutator mutator(kVocabulary, seed);
  Files files(input);
  if (!files.parameters.empty() && mutator.one_in(8)) {
    files.parameters = mutator.bytes(files.parameters);
  } else if (files.is_json()) {
    files.program = mutator.json(files.program, Files(donor).program);
  } else {
    files.program = mutator.protobuf(files.program, Files(donor).program);
  }
  return files.program.append(kBeforeParameters) + files.parameters;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const test::TemporaryFolder kFolder;
  const Files files({data, size});
  kFolder.write("model.pdiparams", files.parameters);
  try_model(kFolder.write(files.is_json() ? "model.json" : "model.pdmodel", files.program));
  return 0;
}

}  // namespace cinter::fuzz
