#include "frontend/formats/paddle_file.h"

#include <cstring>
#include <sstream>

#include "frontend/formats/files.h"
#include "frontend/formats/protobuf.h"
#include "paddle.pb.h"
#include "runtime/tensor/memory.h"

namespace cinter::formats {
namespace {

namespace fs = std::filesystem;
namespace wire = paddle_wire;

constexpr int kDenseTensor = 7, kTensorArray = 13;

/// Paddle's numbers for the kinds of attribute.
// clang-format off
enum Kind {
  kInt, kFloat, kText, kInts, kFloats, kTexts, kBool, kBools, kBlock, kLong, kBlocks, kLongs,
  kDoubles, kVariable, kVariables, kDouble, kNumber, kNumbers
};
// clang-format on

Attribute convert_number(const wire::Number& source) {
  enum NumberKind { kBoolNumber = 1, kIntegerNumber, kRealNumber };
  switch (source.kind()) {
    case kBoolNumber: return int64_t{source.bool_value()};
    case kIntegerNumber: return source.integer();
    case kRealNumber: return source.real();
    default: return Unreadable{"a complex number"};
  }
}

Attribute convert(const wire::Attribute& source) {
  const auto integers = [](const auto& list) {
    return std::vector<int64_t>(list.begin(), list.end());
  };
  const auto reals = [](const auto& list) { return std::vector<double>(list.begin(), list.end()); };
  switch (source.type()) {
    case kInt: return int64_t{source.int32_value()};
    case kLong: return source.int64_value();
    case kBool: return int64_t{source.bool_value()};
    case kFloat: return double{source.float_value()};
    case kDouble: return source.double_value();
    case kText: return source.text();
    case kInts: return integers(source.int32s());
    case kLongs: return integers(source.int64s());
    case kBools: return integers(source.bools());
    case kFloats: return reals(source.floats());
    case kDoubles: return reals(source.doubles());
    case kTexts: return std::vector<std::string>(source.texts().begin(), source.texts().end());
    case kNumber: return convert_number(source.number());
    case kNumbers: return list_of_numbers(transformed(source.numbers(), convert_number));
    default: return Unreadable{fmt::format("a value of kind {}", source.type())};
  }
}

bool is_body(const wire::Op& op, const wire::Attribute& attribute) {
  return attribute.type() == kBlock && attribute.name() == "sub_block" &&
         (op.type() == "while" || op.type() == "conditional_block");
}

PaddleOp convert(const wire::Op& source) {
  PaddleOp op{source.type()};
  for (const auto& slot : source.inputs()) append(op.inputs[slot.name()], slot.variables());
  for (const auto& slot : source.outputs()) append(op.outputs[slot.name()], slot.variables());
  for (const wire::Attribute& each : source.attributes()) {
    if (each.type() == kVariable) {
      op.inputs[each.name()] = {each.variable()};
    } else if (each.type() == kVariables) {
      append(op.inputs[each.name()], each.variables());
    } else if (!is_body(source, each)) {
      op.attributes.set(each.name(), convert(each));
    }
  }
  return op;
}

TensorInfo describe(const wire::Variable& variable) {
  const auto& dense = variable.type().dense();
  std::vector<int64_t> dims(dense.tensor().dims().begin(), dense.tensor().dims().end());
  if (!dims.empty() && dense.lod_level() > 0 && !variable.persistable()) dims[0] = -1;
  try {
    if (dense.lod_level() > 1) throw UnsupportedError("nested sequences are not supported");
    return declare_tensor(variable.name(), paddle_dtype(dense.tensor().dtype()), dims);
  } catch (const Error&) {
    rethrow_in(fmt::format("variable \"{}\"", variable.name()));
  }
}

/// Reads blocks into a tree, and spells out what the declarations of variables imply.
class BlockReader {
 public:
  BlockReader(const wire::Program& program, PaddleModel& model)
      : program_(program), model_(model) {}

  PaddleBlock read(int number) {
    if (number < 0 || number >= program_.blocks_size())
      fail<FileError>("it is damaged: there is no block {}", number);
    if (!used_.insert(number).second)
      fail<FileError>("it is damaged: block {} contains itself, or belongs to two ops", number);
    require_shallow_block(static_cast<int>(scopes_.size()));
    const wire::Block& source = program_.blocks(number);
    require_few_nodes(nodes_ += source.ops_size());
    PaddleBlock block;
    scopes_.emplace_back();
    for (const wire::Variable& variable : source.variables()) declare(variable, number, block);
    for (const wire::Op& op : source.ops()) block.push_back(read(op));
    scopes_.pop_back();
    return block;
  }

 private:
  struct Declared {
    std::string name;
    bool is_array;
  };

  Declared find(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return {name, false};
  }

  void declare(const wire::Variable& variable, int number, PaddleBlock& block) {
    std::string name = variable.name();
    // A block's own variable hides any other of its name, but parameters belong to all blocks.
    if (!names_.insert(name).second && number != 0 && !variable.persistable())
      name += fmt::format("@{}", number);
    const bool is_array = variable.type().kind() == kTensorArray;
    scopes_.back()[variable.name()] = {name, is_array};
    if (is_array) block.push_back({"create_array", {}, {{"Out", {name}}}});
    const auto& dims = variable.type().dense().tensor().dims();
    if (dims.size() == 1 && dims[0] == 1) model_.unit_vectors.insert(name);
    if (variable.persistable() && variable.type().kind() == kDenseTensor)
      model_.declared_parameters.emplace(name, describe(variable));
  }

  bool holds_array(const PaddleOp::Slots& slots, const std::string& slot) const {
    return slots.contains(slot) && slots.at(slot).size() == 1 && find(slots.at(slot)[0]).is_array;
  }

  PaddleOp read(const wire::Op& source) {
    PaddleOp op = convert(source);
    if (op.type == "write_to_array") op.inputs["Array"] = op.outputs["Out"];
    if (op.type == "slice" && holds_array(op.inputs, "Input"))
      op.type = holds_array(op.outputs, "Out") ? "slice_array" : "slice_array_dense";
    for (PaddleOp::Slots* slots : {&op.inputs, &op.outputs}) {
      for (auto& [slot, names] : *slots) {
        for (std::string& name : names) name = find(name).name;
      }
    }
    if (op.type != "while" && op.type != "conditional_block") return op;
    for (const wire::Attribute& each : source.attributes()) {
      if (is_body(source, each)) op.blocks.push_back(read(each.block()));
    }
    if (op.blocks.size() != 1) fail<FileError>("it is damaged: a {} needs one block", op.type);
    if (op.type != "while") op.blocks.emplace_back();
    // These only sum up the block.
    op.inputs.erase(op.type == "while" ? "X" : "Input");
    op.outputs.clear();
    return op;
  }

  const wire::Program& program_;
  PaddleModel& model_;
  /// By the names in the file, for the block that is being read and those around it.
  std::vector<std::map<std::string, Declared>> scopes_;
  std::set<std::string> names_;
  std::set<int> used_;
  int64_t nodes_ = 0;
};

const std::string& only_variable(const PaddleOp::Slots& slots, const std::string& name) {
  if (!slots.contains(name) || slots.at(name).size() != 1)
    throw FileError("a feed or a fetch names no variable");
  return slots.at(name)[0];
}

/// Takes one serialised tensor off the front of `bytes`.
Tensor take_tensor(std::string_view& bytes) {
  const auto take = [&](uint64_t count) {
    if (count > bytes.size())
      fail<FileError>("the file is truncated: {} more bytes are needed", count - bytes.size());
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const auto number = [&](size_t width) {
    uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  };
  if (number(4) != 0) throw FileError("this is not a Paddle tensor");
  for (uint64_t levels = number(8); levels > 0; --levels) take(number(8));
  if (number(4) != 0) throw FileError("this is not a Paddle tensor");
  const auto type = parse_message<wire::TensorType>(take(number(4)), "a Paddle tensor");
  const DType dtype = paddle_dtype(type.dtype());
  const std::vector<int64_t> shape(type.dims().begin(), type.dims().end());
  return tensor_from_bytes(dtype, shape,
                           take(runtime::checked_size(dtype, shape) * size_of(dtype)));
}

Tensor take_parameter(std::string_view& bytes, const TensorInfo& declared) {
  try {
    Tensor tensor = take_tensor(bytes);
    const auto fits = [](int64_t size, const Dim& dim) {
      return dim.constant().value_or(size) == size;
    };
    if (tensor.dtype() != declared.dtype ||
        !std::ranges::equal(tensor.shape(), declared.shape, fits)) {
      fail<FileError>("it is {}, but the program declares {}[{}]", tensor, declared.dtype,
                      join(declared.shape, ","));
    }
    return tensor;
  } catch (const Error&) {
    rethrow_in(fmt::format("parameter \"{}\"", declared.name));
  }
}

/// A combined file is in the order of the names, which is the map's.
std::vector<TensorInfo> in_combined_order(const PaddleModel& model) {
  return transformed(model.declared_parameters, [](const auto& entry) { return entry.second; });
}

void take_parameters(std::string_view bytes, const std::vector<TensorInfo>& contents,
                     PaddleModel& model) {
  for (const TensorInfo& declared : contents)
    model.parameters[declared.name] = take_parameter(bytes, declared);
  if (!bytes.empty())
    fail<FileError>("{} bytes are left after the program's last parameter", bytes.size());
}

}  // namespace

PaddleModel parse_program_desc(std::string_view bytes) {
  const auto program = parse_message<wire::Program>(bytes, "a Paddle program");
  if (program.blocks().empty()) throw FileError("this is not a Paddle program: it has no block");
  PaddleModel model;
  std::map<std::string, const wire::Variable*> variables;
  for (const wire::Variable& variable : program.blocks(0).variables())
    variables[variable.name()] = &variable;
  std::multimap<int64_t, std::string> feeds, fetches;
  for (PaddleOp& op : BlockReader(program, model).read(0)) {
    if (op.type == "feed") {
      feeds.emplace(op.attributes.integer("col"), only_variable(op.outputs, "Out"));
    } else if (op.type == "fetch") {
      fetches.emplace(op.attributes.integer("col"), only_variable(op.inputs, "X"));
    } else {
      model.ops.push_back(std::move(op));
    }
  }
  for (const auto& [column, name] : feeds) {
    if (!variables.contains(name)) fail<FileError>("the input \"{}\" is not declared", name);
    model.inputs.push_back(describe(*variables.at(name)));
  }
  for (const auto& [column, name] : fetches) model.outputs.push_back(name);
  for (const auto& pair : program.op_versions().pairs())
    model.op_versions[pair.op()] = pair.version().number();
  return model;
}

void read_parameters(PaddleModel& model, const fs::path& program, const fs::path& path,
                     bool is_given) {
  const auto read = [&](const fs::path& folder, const fs::path& name, bool may_lie_anywhere,
                        const std::vector<TensorInfo>& contents) {
    try {
      const fs::path file = may_lie_anywhere ? folder / name : weights_file(program, folder, name);
      take_parameters(read_file(file), contents, model);
    } catch (const Error&) {
      rethrow_in((folder / name).string());
    }
  };
  const std::vector<TensorInfo> all = in_combined_order(model);
  if (all.empty()) return;
  if (!fs::is_directory(path)) return read(path.parent_path(), path.filename(), is_given, all);
  for (const TensorInfo& declared : all) read(path, declared.name, false, {declared});
}

void parse_parameters(PaddleModel& model, std::string_view bytes) {
  take_parameters(bytes, in_combined_order(model), model);
}

void require_shallow_block(int depth) {
  if (depth > kMaxNesting)
    fail<UnsupportedError>("its blocks are nested more than {} deep", kMaxNesting);
}

TensorInfo declare_tensor(const std::string& name, DType dtype, const std::vector<int64_t>& dims) {
  TensorInfo info{name, dtype, {}};
  for (const int64_t dim : dims)
    info.shape.push_back(dim < 0 ? Dim(fmt::format("{}.{}", name, info.shape.size())) : Dim(dim));
  return info;
}

Attribute list_of_numbers(const std::vector<Attribute>& numbers) {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const Attribute& number : numbers) {
    if (const auto* whole = std::get_if<int64_t>(&number)) {
      integers.push_back(*whole);
      reals.push_back(static_cast<double>(*whole));
    } else if (const auto* real = std::get_if<double>(&number)) {
      reals.push_back(*real);
    } else {
      return Unreadable{"a list of other things than real numbers"};
    }
  }
  return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
}

std::vector<std::string> words_of(std::string_view list) {
  std::istringstream stream{std::string(list)};
  return {std::istream_iterator<std::string>(stream), {}};
}

const std::map<int64_t, DType>& paddle_dtypes() {
  static const std::map<int64_t, DType> kKnown = {
      {0, DType::boolean}, {1, DType::i16},  {2, DType::i32},  {3, DType::i64}, {4, DType::f16},
      {5, DType::f32},     {6, DType::f64},  {19, DType::u64}, {20, DType::u8}, {21, DType::i8},
      {22, DType::bf16},   {37, DType::u32}, {38, DType::u64}};
  return kKnown;
}

DType paddle_dtype(int64_t code) {
  if (!paddle_dtypes().contains(code))
    fail<UnsupportedError>("Paddle's dtype {} is not supported", code);
  return paddle_dtypes().at(code);
}

}  // namespace cinter::formats
