#include "frontend/import/onnx/node.h"
#include "tests/fuzz/model.h"
#include "tests/fuzz/mutate.h"
#include "tests/support/support.h"

namespace cinter::fuzz {

std::string mutate_input(std::string_view input, std::string_view donor, unsigned seed) {
  static const Vocabulary kVocabulary = [] {
    Vocabulary words;
    for (const auto& [op, row] : onnx::operators()) words.add(op, row.attributes);
    return words;
  }();
  return Mutator(kVocabulary, seed).protobuf(input, donor);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const test::TemporaryFolder kFolder;
  [[maybe_unused]] static const auto kWeights = kFolder.write("weights", std::string(64, '\1'));
  try_model(kFolder.write("model.onnx", {data, size}));
  return 0;
}

}  // namespace cinter::fuzz
