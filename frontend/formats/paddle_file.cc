#include "frontend/formats/paddle_file.h"

#include <cstring>

#include "frontend/formats/files.h"
#include "paddle.pb.h"
#include "runtime/memory.h"
#include "runtime/support.h"

namespace cinter::formats {
namespace {

namespace fs = std::filesystem;
namespace wire = paddle_wire;

constexpr int kDenseTensor = 7;

Attribute convert(const wire::Attribute& source) {
  enum Kind {
    kInt,
    kFloat,
    kText,
    kInts,
    kFloats,
    kTexts,
    kBool,
    kBools,
    kLong = 9,
    kLongs = 11,
    kDoubles,
    kDouble = 15,
    kNumber
  };
  enum NumberKind { kBoolNumber = 1, kIntegerNumber, kRealNumber };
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
    case kNumber:
      if (source.number().kind() == kBoolNumber) return int64_t{source.number().bool_value()};
      if (source.number().kind() == kIntegerNumber) return source.number().integer();
      if (source.number().kind() == kRealNumber) return source.number().real();
      return Unreadable{"a complex number"};
    default: return Unreadable{fmt::format("a value of kind {}", source.type())};
  }
}

PaddleOp convert(const wire::Op& source) {
  PaddleOp op{source.type()};
  for (const auto& slot : source.inputs()) append(op.inputs[slot.name()], slot.variables());
  for (const auto& slot : source.outputs()) append(op.outputs[slot.name()], slot.variables());
  for (const wire::Attribute& each : source.attributes())
    op.attributes.set(each.name(), convert(each));
  return op;
}

TensorInfo describe(const wire::Variable& variable) {
  const auto& dense = variable.type().dense();
  TensorInfo info{variable.name(), DType::f32, {}};
  try {
    info.dtype = paddle_dtype(dense.tensor().dtype());
  } catch (const Error&) {
    rethrow_in(fmt::format("variable \"{}\"", variable.name()));
  }
  for (const int64_t dim : dense.tensor().dims()) {
    const bool is_open =
        dim < 0 || (info.shape.empty() && dense.lod_level() > 0 && !variable.persistable());
    info.shape.push_back(is_open ? Dim(fmt::format("{}.{}", info.name, info.shape.size()))
                                 : Dim(dim));
  }
  return info;
}

const std::string& only_variable(const PaddleOp::Slots& slots, const std::string& name) {
  if (!slots.contains(name) || slots.at(name).size() != 1)
    throw FileError("a feed or a fetch names no variable");
  return slots.at(name)[0];
}

Tensor take_parameter(std::string_view& bytes, const TensorInfo& declared) {
  try {
    Tensor tensor = take_paddle_tensor(bytes);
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

void read_parameter_file(PaddleModel& model, const fs::path& path,
                         const std::vector<TensorInfo>& contents) {
  try {
    const std::string file = read_file(path);
    std::string_view rest = file;
    for (const TensorInfo& declared : contents)
      model.parameters[declared.name] = take_parameter(rest, declared);
    if (!rest.empty())
      fail<FileError>("{} bytes are left after the program's last parameter", rest.size());
  } catch (const Error&) {
    rethrow_in(path.string());
  }
}

}  // namespace

PaddleModel parse_program_desc(std::string_view bytes) {
  wire::Program program;
  if (bytes.size() > INT32_MAX ||
      !program.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      program.blocks().empty()) {
    throw FileError("this is not a Paddle program, or it is truncated or damaged");
  }
  PaddleModel model;
  std::map<std::string, const wire::Variable*> variables;
  for (const wire::Variable& variable : program.blocks(0).variables()) {
    variables[variable.name()] = &variable;
    if (variable.persistable() && variable.type().kind() == kDenseTensor) {
      model.declared_parameters.emplace(variable.name(), describe(variable));
    }
  }
  std::multimap<int64_t, std::string> feeds, fetches;
  for (const wire::Op& source : program.blocks(0).ops()) {
    PaddleOp op = convert(source);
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

Tensor take_paddle_tensor(std::string_view& bytes) {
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
  wire::TensorType type;
  if (!type.ParseFromString(std::string(take(number(4))))) throw FileError("its type is damaged");
  const DType dtype = paddle_dtype(type.dtype());
  const std::vector<int64_t> shape(type.dims().begin(), type.dims().end());
  return tensor_from_bytes(dtype, shape,
                           take(runtime::checked_size(dtype, shape) * size_of(dtype)));
}

void read_parameters(PaddleModel& model, const fs::path& path) {
  // A combined file is in the order of the names, which is the map's.
  const auto all =
      transformed(model.declared_parameters, [](const auto& entry) { return entry.second; });
  if (all.empty()) return;
  if (!fs::is_directory(path)) return read_parameter_file(model, path, all);
  for (const TensorInfo& declared : all) {
    const fs::path name = fs::path(declared.name).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..") {
      fail<FileError>("the file of parameter \"{}\" is outside the model's folder", declared.name);
    }
    read_parameter_file(model, path / name, {declared});
  }
}

DType paddle_dtype(int64_t code) {
  static const std::map<int64_t, DType> kKnown = {
      {0, DType::boolean}, {1, DType::i16},  {2, DType::i32},  {3, DType::i64}, {4, DType::f16},
      {5, DType::f32},     {6, DType::f64},  {19, DType::u64}, {20, DType::u8}, {21, DType::i8},
      {22, DType::bf16},   {37, DType::u32}, {38, DType::u64}};
  if (!kKnown.contains(code)) fail<UnsupportedError>("Paddle's dtype {} is not supported", code);
  return kKnown.at(code);
}

}  // namespace cinter::formats
