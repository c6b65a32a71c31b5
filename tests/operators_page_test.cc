// Generates docs/operators.md from the importers' tables.
#include <cstdlib>
#include <fstream>

#include "frontend/formats/files.h"
#include "frontend/import/onnx/node.h"
#include "frontend/import/paddle/node.h"
#include "tests/support/support.h"

namespace cinter::test {
namespace {

constexpr const char* kCommand =
    "CINTER_UPDATE_DOCS=1 build/cinter_tests --gtest_filter='OperatorsPage.*'";

template <class Table>
std::string table_of(const Table& rows) {
  std::string text = "| Operator | Attributes |\n|---|---|\n";
  for (const auto& [op, row] : rows) {
    std::string attributes;
    for (const char c : row.attributes) attributes += c == ' ' ? ", " : std::string(1, c);
    text += fmt::format("| `{}` | {} |\n", op, attributes);
  }
  return text;
}

std::string page() {
  return fmt::format(R"(# Operators

These are the operators that model files may use, with the attributes that cinter knows. A model
that needs any other is refused: see [models.md](models.md). NetBuilder's operators are in
[net_builder.h](../include/cinter/net_builder.h).

This page is generated from the importers' tables:

    {}

## ONNX

{} operators of the default domain, at opsets {} to {}.

{}
## Paddle

{} operators.

{})",
                     kCommand, onnx::operators().size(), onnx::kOldestOpset, onnx::kNewestOpset,
                     table_of(onnx::operators()), paddle::operators().size(),
                     table_of(paddle::operators()));
}

TEST(OperatorsPage, IsCurrent) {
  const auto path = std::filesystem::path(CINTER_SOURCE_DIR) / "docs/operators.md";
  if (std::getenv("CINTER_UPDATE_DOCS") != nullptr) std::ofstream(path) << page();
  EXPECT_TRUE(formats::read_file(path) == page())
      << "docs/operators.md is stale. Regenerate it with: " << kCommand;
}

}  // namespace
}  // namespace cinter::test
