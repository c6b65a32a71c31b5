#include "frontend/formats/pir_file.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "frontend/formats/limits.h"

namespace cinter::formats {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

constexpr int kNewestVersion = 4;

std::string tag_of(const Json& object) { return object.at("#").get<std::string>(); }

/// The library would convert any number, even one that no integer can hold.
int64_t integer_of(const Json& value) {
  if (!value.is_number_integer()) {
    fail<FileError>("it is damaged: {:.40} is no integer",
                    value.is_primitive() ? value.dump() : "a list or an object");
  }
  return value.get<int64_t>();
}

/// An op leaves out the lists that it has no use for.
const Json::array_t& list_in(const Json& object, const char* key) {
  static const Json::array_t kNone;
  return object.contains(key) ? object.at(key).get_ref<const Json::array_t&>() : kNone;
}

/// As the number that a ProgramDesc has, in which -1 stands for none.
Attribute dtype_attribute(const std::string& name) {
  if (name.starts_with("Undefined")) return int64_t{-1};
  for (const auto& [code, dtype] : paddle_dtypes()) {
    if (name == name_of(dtype)) return code;
  }
  return Unreadable{"the dtype " + name};
}

/// A number or a string, bare or with its tag. Tags change between versions, so the value decides.
Attribute plain_attribute(const Json& source) {
  if (source.contains("VD")) {
    const auto special = source.at("VD").get<std::string>();
    return double{special == "INF" ? INFINITY : special == "-INF" ? -INFINITY : NAN};
  }
  const Json& value = source.contains("D") ? source.at("D") : source;
  if (value.is_boolean()) return int64_t{value.get<bool>()};
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  return Unreadable{fmt::format("a JSON {}", value.type_name())};
}

Attribute convert(const Json& source) {
  const std::string tag = tag_of(source);
  if (tag == "1.a_dtype") return dtype_attribute(source.at("D").get<std::string>());
  if (tag == "1.a_scalar") return plain_attribute(source.at("D").at(1));
  if (tag != "0.a_array" && tag != "1.a_intarray") return plain_attribute(source);
  return list_of_numbers(transformed(list_in(source, "D"), plain_attribute));
}

Attributes attributes_of(const Json& op, std::string_view renames = "") {
  std::map<std::string, std::string> new_names;
  for (const std::string& pair : words_of(renames))
    new_names[pair.substr(0, pair.find(':'))] = pair.substr(pair.find(':') + 1);
  Attributes attributes;
  for (const Json& each : list_in(op, "A")) {
    const auto name = each.at("N").get<std::string>();
    attributes.set(new_names.contains(name) ? new_names.at(name) : name, convert(each.at("AT")));
  }
  return attributes;
}

TensorInfo describe(const std::string& name, const Json& result) {
  static const std::map<std::string, DType> kTypes = {
      {"0.t_bool", DType::boolean}, {"0.t_i8", DType::i8},     {"0.t_ui8", DType::u8},
      {"0.t_i16", DType::i16},      {"0.t_i32", DType::i32},   {"0.t_i64", DType::i64},
      {"0.t_f16", DType::f16},      {"0.t_bf16", DType::bf16}, {"0.t_f32", DType::f32},
      {"0.t_f64", DType::f64}};
  const Json& type = result.at("TT");
  const std::string tag = tag_of(tag_of(type) == "0.t_dtensor" ? type.at("D").at(0) : type);
  if (!kTypes.contains(tag)) fail<UnsupportedError>("\"{}\" is of the type {}", name, tag);
  return declare_tensor(
      name, kTypes.at(tag),
      transformed(type.at("D").at(1).get_ref<const Json::array_t&>(), integer_of));
}

bool is_persistable_data(const Json& op) {
  return std::ranges::any_of(list_in(op, "OA"), [](const Json& each) {
    return each.at("N") == "persistable" && each.at("AT").at("D").at(0).at("D") == true;
  });
}

class Translator {
 public:
  PaddleModel translate(const Json& block) && {
    add_all(list_in(block, "ops"));
    model_.ops = std::move(ops_);
    for (const auto& [column, fetch] : fetches_) {
      model_.outputs.push_back(fetch.first);
      model_.ops.push_back({"assign", {{"X", fetch.second}}, {{"Out", {fetch.first}}}});
    }
    return std::move(model_);
  }

 private:
  static int64_t id_of(const Json& value) { return integer_of(value.at("%")); }

  const Names& names_of(const Json& operand) const {
    const auto found = names_.find(id_of(operand));
    if (found == names_.end())
      fail<FileError>("the value %{} is read before it is defined", id_of(operand));
    return found->second;
  }

  const Names& define(const Json& result, const char* id_key = "%") {
    const int64_t id = integer_of(result.at(id_key));
    const std::string name = fmt::format("%{}", id);
    const Json& type = result.at("TT");
    Names names;
    if (tag_of(type) == "0.t_vec") {
      while (names.size() < list_in(type, "D").size())
        names.push_back(fmt::format("{}.{}", name, names.size()));
    } else {
      names = {name};
    }
    return names_[id] = std::move(names);
  }

  void add_all(std::span<const Json> ops) {
    require_few_nodes(nodes_ += std::ssize(ops));
    for (const Json& op : ops) add(op);
  }

  void add(const Json& op) {
    const std::string tag = tag_of(op);
    if (tag == "1.if") return add_branch(op);
    if (tag == "1.while") return add_loop(op);
    if (depth_ > 0 && (tag == "1.data" || tag == "1.feed" || tag == "1.fetch"))
      throw UnsupportedError("it has an input or an output inside a loop or a branch");
    if (tag == "p") return add_parameter(op);
    if (tag == "1.data" || tag == "1.feed") return add_input(op);
    if (tag == "0.combine" || tag == "0.split" || tag == "0.slice") return regroup(tag, op);
    if (tag != "1.fetch") return add_operator(tag, op);
    const Attributes attributes = attributes_of(op);
    fetches_.emplace(attributes.integer("col"),
                     std::pair(attributes.text("name"), names_of(op.at("I").at(0))));
  }

  void add_parameter(const Json& op) {
    const auto name = op.at("A").at(3).get<std::string>();
    names_[id_of(op.at("O"))] = {name};
    // The dropout state of a recurrent layer is a parameter that is never saved.
    const bool is_saved =
        op.contains("OA") ? op.at("OA").at(0) != 0 : !name.ends_with("__non_persistable");
    if (is_saved) model_.declared_parameters.emplace(name, describe(name, op.at("O")));
  }

  void add_input(const Json& op) {
    const TensorInfo info = describe(attributes_of(op).text("name"), op.at("O").at(0));
    names_[id_of(op.at("O").at(0))] = {info.name};
    if (is_persistable_data(op)) {
      model_.declared_parameters.emplace(info.name, info);
    } else {
      model_.inputs.push_back(info);
    }
  }

  /// A list of tensors is just the list of their names.
  void regroup(const std::string& tag, const Json& op) {
    Names all;
    for (const Json& operand : list_in(op, "I")) {
      if (tag == "0.combine" && names_of(operand).size() != 1)
        throw UnsupportedError("it has a list of lists of tensors");
      append(all, names_of(operand));
    }
    if (tag == "0.combine") {
      names_[id_of(op.at("O").at(0))] = std::move(all);
      return;
    }
    size_t next = tag == "0.slice" ? attributes_of(op).integer("index") : 0;
    for (const Json& result : list_in(op, "O")) {
      if (next >= all.size()) fail<FileError>("a list of {} has no tensor {}", all.size(), next);
      names_[id_of(result)] = {all[next++]};
    }
  }

  Names operands_of(const Json& op) const {
    Names all;
    for (const Json& operand : list_in(op, "I")) append(all, names_of(operand));
    return all;
  }

  Names define_results(const Json& op) {
    Names all;
    for (const Json& result : list_in(op, "O")) append(all, define(result));
    return all;
  }

  void assign(const Names& from, const Names& to) {
    if (from.size() != to.size())
      fail<FileError>("it is damaged: {} values are given for {}", from.size(), to.size());
    require_few_nodes(nodes_ += std::ssize(from));
    for (size_t n = 0; n < from.size(); ++n) ops_.push_back(assignment(from[n], to[n]));
  }

  /// The ops of a region, which takes its arguments from `given` and yields to `results`.
  PaddleBlock translate_region(const Json& region, const Names& given, const Names& results) {
    require_shallow_block(++depth_);
    if (list_in(region, "blocks").size() != 1)
      throw FileError("it is damaged: a region needs one block");
    const Json& block = region.at("blocks").at(0);
    PaddleBlock outer = std::exchange(ops_, {});
    Names arguments;
    for (const Json& each : list_in(block, "args")) append(arguments, define(each, "#"));
    assign(given, arguments);
    const std::span ops(list_in(block, "ops"));
    const bool yields = !ops.empty() && tag_of(ops.back()) == "2.yield";
    add_all(ops.first(ops.size() - (yields ? 1 : 0)));
    assign(yields ? operands_of(ops.back()) : Names{}, results);
    --depth_;
    return std::exchange(ops_, std::move(outer));
  }

  void add_branch(const Json& source) {
    PaddleOp op{"conditional_block", {{"Cond", operands_of(source)}}, {}, attributes_of(source)};
    op.attributes.set("is_scalar_condition", int64_t{1});
    const Names results = define_results(source);
    if (list_in(source, "regions").size() != 2)
      throw FileError("it is damaged: an if needs two regions");
    for (const Json& region : list_in(source, "regions")) {
      const bool is_left_out = results.empty() && list_in(region, "blocks").empty();
      op.blocks.push_back(is_left_out ? PaddleBlock() : translate_region(region, {}, results));
    }
    ops_.push_back(std::move(op));
  }

  /// Its operands, and what its body yields, are the condition and then the states.
  void add_loop(const Json& source) {
    const Names operands = operands_of(source), states = define_results(source);
    Names carried = {fmt::format("%while{}", ++loops_)};
    append(carried, states);
    assign(operands, carried);
    if (list_in(source, "regions").size() != 1)
      throw FileError("it is damaged: a while needs one region");
    PaddleOp op{"while", {{"Condition", {carried[0]}}}, {}, attributes_of(source)};
    op.blocks.push_back(translate_region(source.at("regions").at(0), states, carried));
    ops_.push_back(std::move(op));
  }

  void add_operator(const std::string& tag, const Json& source) {
    std::string name = tag.starts_with("1.") ? tag.substr(2) : tag;
    const bool is_in_place = name.ends_with('_') || name == "array_pop";
    if (name.ends_with('_')) name.pop_back();
    const PirSpelling spelling = spelling_of(name);
    PaddleOp op{std::string(spelling.type), {}, {}, attributes_of(source, spelling.renames)};
    if (spelling.implied) op.attributes.set(spelling.implied->first, spelling.implied->second);
    if (!list_in(source, "regions").empty()) op.attributes.set("regions", Unreadable{"regions"});
    const auto slot = [](std::string_view slots, size_t n) {
      const Names known = words_of(slots);
      return n < known.size() ? known[n] : std::to_string(n);
    };
    const Json::array_t& operands = list_in(source, "I");
    for (size_t n = 0; n < operands.size(); ++n) {
      if (id_of(operands[n]) != 0 && slot(spelling.operands, n) != "-")
        op.inputs[slot(spelling.operands, n)] = names_of(operands[n]);
    }
    const Json::array_t& results = list_in(source, "O");
    for (size_t n = 0; n < results.size(); ++n)
      op.outputs[slot(spelling.results, n)] = define(results[n]);
    ops_.push_back(std::move(op));
    // These change only their training state.
    if (is_in_place && !name.ends_with("batch_norm") && name != "rnn" && !operands.empty())
      write_back(source.at("O").at(0), source.at("I").at(name == "assign_out" ? 1 : 0));
  }

  /// From here on both are one variable, which the next iteration of a loop reads too.
  void write_back(const Json& result, const Json& operand) {
    if (ops_.back().type == "write_to_array") {
      ops_.back().outputs["Out"] = names_of(operand);
    } else {
      assign(names_of(result), names_of(operand));
    }
    names_[id_of(result)] = names_of(operand);
  }

  PaddleModel model_;
  /// Of the block that is being translated, which lies within `depth_` others.
  PaddleBlock ops_;
  int depth_ = 0;
  int64_t nodes_ = 0, loops_ = 0;
  /// The variables that each value stands for: one, or those of a list.
  std::map<int64_t, Names> names_;
  /// By column, the output's name and its variable.
  std::multimap<int64_t, std::pair<std::string, Names>> fetches_;
};

}  // namespace

bool looks_like_pir(std::string_view text) {
  const auto next_after = [&](std::string_view skipped) {
    text.remove_prefix(std::min(text.find_first_not_of(skipped), text.size()));
    return text.empty() ? '\0' : text[0];
  };
  // The first key too, since a ProgramDesc may start with the bytes of a line break and a brace.
  return next_after("\xef\xbb\xbf \t\r\n") == '{' && next_after("{ \t\r\n") == '"';
}

PaddleModel parse_pir(std::string_view text) {
  try {
    const Json root = Json::parse(text);
    if (!root.contains("base_code") || root.at("base_code").at("magic") != "pir")
      throw FileError("this JSON file is not a Paddle program");
    const auto version = integer_of(root.at("base_code").at("version"));
    if (version > kNewestVersion) {
      fail<UnsupportedError>("it is of PIR version {}, and the newest that cinter knows is {}",
                             version, kNewestVersion);
    }
    return Translator().translate(root.at("program").at("regions").at(0).at("blocks").at(0));
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();  // It starts with the library's own code.
    fail<FileError>("this is not a Paddle program, or it is truncated or damaged: {}",
                    reason.substr(reason.find("] ") + 2, 200));
  }
}

}  // namespace cinter::formats
