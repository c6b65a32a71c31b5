#pragma once

#include <fmt/core.h>

#include "tests/support/support.h"

namespace cinter::test {

/// Builds the text of a JSON program, in which every tensor is declared float32.
class Pir {
 public:
  Pir& parameter(int id, const std::string& name, const std::string& dims, bool saved = true) {
    return add(fmt::format(R"({{"#":"p","A":[0,1,1,"{}"],"O":{},"OA":[{:d},0,1]}})", name,
                           value(id, dims), saved));
  }
  Pir& input(int id, const std::string& name, const std::string& dims) {
    return add(fmt::format(R"({{"#":"1.data","A":[{}],"I":[],"O":[{}]}})", text("name", name),
                           value(id, dims)));
  }
  Pir& op(const std::string& tag, const Ints& operands, int id,
          const std::string& attributes = "") {
    std::string list;
    for (const int64_t each : operands)
      list += fmt::format(R"({}{{"%":{}}})", list.empty() ? "" : ",", each);
    return add(fmt::format(R"({{"#":"{}","A":[{}],"I":[{}],"O":[{}]}})", tag, attributes, list,
                           value(id, "")));
  }
  Pir& fetch(int id, const std::string& name, int column = 0) {
    return op("1.fetch", {id}, 1000 + column,
              text("name", name) + "," + attribute("col", "0.a_i32", std::to_string(column)));
  }

  static std::string attribute(const std::string& name, const std::string& tag,
                               const std::string& data) {
    return fmt::format(R"({{"N":"{}","AT":{{"#":"{}","D":{}}}}})", name, tag, data);
  }

  std::string str(int version = 1) const {
    return fmt::format(R"({{"base_code":{{"magic":"pir","version":{}}},)"
                       R"("program":{{"regions":[{{"blocks":[{{"ops":[{}]}}]}}]}}}})",
                       version, ops_);
  }

 private:
  static std::string text(const std::string& name, const std::string& data) {
    return attribute(name, "0.a_str", '"' + data + '"');
  }
  static std::string value(int id, const std::string& dims) {
    return fmt::format(R"({{"%":{},"TT":{{"#":"0.t_dtensor","D":[{{"#":"0.t_f32"}},[{}]]}}}})", id,
                       dims);
  }
  Pir& add(const std::string& op) {
    ops_ += (ops_.empty() ? "" : ",\r\n") + op;
    return *this;
  }

  std::string ops_;
};

}  // namespace cinter::test
