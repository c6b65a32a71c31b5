// Generates docs/operators.md from the importers' tables.
#include "frontend/import/onnx/node.h"
#include "frontend/import/paddle/node.h"
#include "tests/support/expected_file.h"
#include "tests/support/support.h"

namespace cinter::test {
namespace {

template <class Table>
std::string table_of(const Table& entries) {
  std::string text = "| Operator | Attributes |\n|---|---|\n";
  for (const auto& [op, entry] : entries) {
    std::string attributes;
    for (const char c : entry.attributes) attributes += c == ' ' ? ", " : std::string(1, c);
    text += fmt::format("| `{}` | {} |\n", op, attributes);
  }
  return text;
}

std::string page() {
  return fmt::format(R"(# Operators

These are the operators that model files may use, with the attributes that cinter knows. A model
that needs any other is refused: see [models.md](models.md). NetBuilder's operators are in
[net_builder_methods.inc](../include/cinter/net_builder_methods.inc).

`./dev rewrite` generates this page from the importers' tables.

## ONNX

{} operators, at opsets {} to {}. Those of another domain start with its name.

{}
## Paddle

{} operators.

{})",
                     onnx::operators().size(), onnx::kOldestOpset, onnx::kNewestOpset,
                     table_of(onnx::operators()), paddle::operators().size(),
                     table_of(paddle::operators()));
}

TEST(Expected, OperatorsPage) { expect_file("docs/operators.md", page()); }

}  // namespace
}  // namespace cinter::test
