#include "tests/support/expected_file.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "frontend/formats/files.h"

namespace cinter::test {

void expect_file(const std::string& path, const std::string& text) {
  const auto file = std::filesystem::path(CINTER_SOURCE_DIR) / path;
  if (std::getenv("CINTER_REWRITE") != nullptr) formats::write_files({{file, text}});
  EXPECT_EQ(formats::read_file(file), text)
      << "If that is meant, ./dev rewrite brings " << path << " up to date.";
}

}  // namespace cinter::test
