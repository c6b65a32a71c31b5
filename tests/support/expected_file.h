#pragma once

#include <string>

namespace cinter::test {

/// A file of the source tree must hold `text`. `./dev rewrite` makes it so, for the suite
/// `Expected`.
void expect_file(const std::string& path, const std::string& text);

}  // namespace cinter::test
