// Mutations that keep a file well formed, since few changes of raw bytes get past its parser.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <random>
#include <string>
#include <vector>

namespace cinter::fuzz {

/// For each operator, its name and then the other words that its nodes may have.
struct Vocabulary {
  void add(std::string_view op, std::string_view words);

  std::vector<std::vector<std::string>> rows;
};

/// Each call makes one change. It may copy a part of `donor` to the same place in the file.
class Mutator {
 public:
  Mutator(const Vocabulary& vocabulary, unsigned seed) : vocabulary_(vocabulary), engine_(seed) {}

  std::string protobuf(std::string_view file, std::string_view donor);
  std::string json(std::string_view file, std::string_view donor);
  std::string bytes(std::string data);

  bool one_in(size_t count) { return below(count) == 0; }

 private:
  size_t below(size_t count) { return engine_() % count; }
  int64_t integer(int64_t old);
  double real();
  std::string word();
  /// Makes the words of the operators that the file names likely.
  void learn_words(std::string_view file);
  std::string message(std::string_view encoded, std::string_view donor);
  void change(nlohmann::json& value, const nlohmann::json& donor);

  const Vocabulary& vocabulary_;
  std::mt19937_64 engine_;
  std::vector<std::string> words_;
  bool changed_number_ = false;
};

/// A fuzzer that links the mutator defines this.
std::string mutate_input(std::string_view input, std::string_view donor, unsigned seed);

}  // namespace cinter::fuzz
