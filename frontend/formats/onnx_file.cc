#include "frontend/formats/onnx_file.h"

#include <charconv>
#include <utility>

#include "frontend/formats/files.h"
#include "frontend/formats/onnx_order.h"
#include "frontend/formats/protobuf.h"
#include "onnx.pb.h"
#include "runtime/tensor/encoding.h"
#include "runtime/tensor/memory.h"

namespace cinter::formats {
namespace {

namespace fs = std::filesystem;
namespace wire = onnx_wire;

template <class Numbers>
Tensor from_typed_field(DType dtype, const std::vector<int64_t>& shape, const Numbers& numbers) {
  if (runtime::checked_size(dtype, shape) != numbers.size()) {
    fail<FileError>("{}[{}] has {} values", dtype, join(shape, ","), numbers.size());
  }
  Tensor tensor(dtype, shape);
  Tensor bits = is_half(dtype) ? Tensor::view(DType::u16, shape, tensor.data()) : tensor;
  for (int n = 0; n < numbers.size(); ++n) bits.set(n, numbers[n]);
  return tensor;
}

std::string read_external(const wire::Tensor& tensor, const fs::path& model, int64_t needed) {
  std::map<std::string, std::string> entries{{"offset", "0"}, {"length", std::to_string(needed)}};
  for (const wire::Entry& entry : tensor.external()) entries[entry.key()] = entry.value();
  const auto number = [&](const char* key) {
    const std::string_view text = entries[key];
    uintmax_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end())
      fail<FileError>("the {} \"{}\" is no size", key, text);
    return value;
  };
  try {
    if (std::cmp_not_equal(number("length"), needed))
      fail<FileError>("the length is {}, but the tensor has {} bytes", number("length"), needed);
    return read_file(weights_file(model, model.parent_path(), entries["location"]),
                     number("offset"), number("length"));
  } catch (const Error&) {
    rethrow_in(fmt::format("its external file \"{}\"", entries["location"]));
  }
}

Tensor read_elements(const wire::Tensor& tensor, DType dtype, const std::vector<int64_t>& shape,
                     const std::optional<fs::path>& model) {
  if (tensor.location() == 1) {
    if (!model) throw FileError("its data is in another file, which only a model's path leads to");
    return tensor_from_bytes(
        dtype, shape,
        read_external(tensor, *model, runtime::checked_size(dtype, shape) * size_of(dtype)));
  }
  if (tensor.has_raw()) return tensor_from_bytes(dtype, shape, tensor.raw());
  switch (dtype) {
    case DType::f32: return from_typed_field(dtype, shape, tensor.floats());
    case DType::f64: return from_typed_field(dtype, shape, tensor.doubles());
    case DType::i64: return from_typed_field(dtype, shape, tensor.int64s());
    case DType::u32:
    case DType::u64: return from_typed_field(dtype, shape, tensor.uint64s());
    default: return from_typed_field(dtype, shape, tensor.int32s());
  }
}

Tensor convert(const wire::Tensor& tensor, const std::optional<fs::path>& model) {
  const DType dtype = onnx_dtype(tensor.dtype());
  const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  if (!is_tiny(dtype)) return read_elements(tensor, dtype, shape, model);
  // A file fills each byte, from its low bits up.
  const int bits = runtime::bits_in(dtype);
  const int64_t count = runtime::checked_size(dtype, shape);
  const Tensor packed = read_elements(tensor, DType::u8, {ceil_div(count * bits, 8)}, model);
  const auto bytes = packed.values<uint8_t>();
  Tensor result(dtype, shape);
  for (int64_t n = 0; n < count; ++n)
    static_cast<uint8_t*>(result.data())[n] =
        bytes[n * bits / 8] >> (n * bits % 8) & ((1 << bits) - 1);
  return result;
}

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

template <class Opsets>
OnnxOpsets convert_opsets(const Opsets& opsets) {
  OnnxOpsets result;
  for (const wire::Opset& opset : opsets) result[domain_of(opset.domain())] = opset.version();
  return result;
}

std::optional<Shape> shape_of(const wire::ValueInfo& info) {
  if (!info.type().tensor().has_shape()) return std::nullopt;
  Shape shape;
  for (const wire::Dim& dim : info.type().tensor().shape().dims()) {
    if (dim.has_value() && dim.value() >= 0) {
      shape.emplace_back(dim.value());
    } else {
      const bool is_named = !dim.name().empty() && dim.name() != "?";
      shape.emplace_back(is_named ? dim.name() : fmt::format("{}.{}", info.name(), shape.size()));
    }
  }
  return shape;
}

std::optional<DType> find_dtype(int64_t code) {
  static const std::map<int64_t, DType> kKnown = {
      {1, DType::f32},         {2, DType::u8},        {3, DType::i8},          {4, DType::u16},
      {5, DType::i16},         {6, DType::i32},       {7, DType::i64},         {9, DType::boolean},
      {10, DType::f16},        {11, DType::f64},      {12, DType::u32},        {13, DType::u64},
      {16, DType::bf16},       {17, DType::f8e4m3fn}, {18, DType::f8e4m3fnuz}, {19, DType::f8e5m2},
      {20, DType::f8e5m2fnuz}, {21, DType::u4},       {22, DType::i4},         {23, DType::f4e2m1},
      {24, DType::f8e8m0},     {25, DType::u2},       {26, DType::i2}};
  return kKnown.contains(code) ? std::optional(kKnown.at(code)) : std::nullopt;
}

Metadata metadata_of(const wire::Model& source) {
  Metadata result{source.producer(), source.domain(), source.description(), source.graph().name(),
                  source.graph().description()};
  if (source.has_version()) result.version = source.version();
  for (const wire::Entry& entry : source.metadata()) result.custom[entry.key()] = entry.value();
  for (const wire::ValueInfo& info : source.graph().outputs()) {
    if (const auto dtype = find_dtype(info.type().tensor().dtype()))
      result.outputs.push_back({info.name(), *dtype, shape_of(info).value_or(Shape())});
  }
  return result;
}

class Converter {
 public:
  explicit Converter(std::optional<fs::path> path) : path_(std::move(path)) {}

  OnnxModel model(const wire::Model& source) {
    OnnxModel result{convert_opsets(source.opsets()), graph(source.graph())};
    for (const wire::Function& each : source.functions())
      result.functions[{domain_of(each.domain()), each.name(), each.overload()}] = function(each);
    result.unsupported = std::move(unsupported_);
    result.metadata = metadata_of(source);
    return result;
  }

 private:
  OnnxFunction function(const wire::Function& source) {
    OnnxFunction result{convert_opsets(source.opsets())};
    for (const wire::Attribute& each : source.defaults())
      result.defaults.set(each.name(), attribute(each));
    for (const std::string& name : source.inputs()) result.body.inputs.push_back({name});
    append(result.body.outputs, source.outputs());
    for (const wire::Node& each : source.nodes()) result.body.nodes.push_back(node(each));
    return result;
  }

  OnnxGraph graph(const wire::Graph& source) {
    require_few_nodes(source.nodes_size());
    OnnxGraph result;
    for (const wire::Tensor& tensor : source.initializers()) {
      try {
        result.initializers[tensor.name()] = convert(tensor, path_);
      } catch (const UnsupportedError& error) {
        unsupported_.push_back(fmt::format("initializer \"{}\": {}", tensor.name(), error.what()));
      } catch (const Error&) {
        rethrow_in(fmt::format("initializer \"{}\"", tensor.name()));
      }
    }
    if (source.sparse_initializers_size() > 0) unsupported_.emplace_back("sparse initializers");
    for (const wire::ValueInfo& info : source.inputs()) {
      const auto value = result.initializers.find(info.name());
      if (value == result.initializers.end()) {
        result.inputs.push_back(input(info));
      } else {
        result.defaults[info.name()] = {info.name(), value->second.dtype(), shape_of(info)};
      }
    }
    for (const wire::ValueInfo& info : source.outputs()) result.outputs.push_back(info.name());
    for (const wire::Node& each : source.nodes()) result.nodes.push_back(node(each));
    return result;
  }

  OnnxInput input(const wire::ValueInfo& info) {
    OnnxInput result{info.name(), std::nullopt, shape_of(info)};
    result.is_container = info.has_type() && !info.type().has_tensor();
    if (info.type().tensor().dtype() == 0) return result;
    try {
      result.dtype = onnx_dtype(info.type().tensor().dtype());
    } catch (const UnsupportedError& error) {
      unsupported_.push_back(fmt::format("input \"{}\": {}", info.name(), error.what()));
    }
    return result;
  }

  OnnxNode node(const wire::Node& source) {
    OnnxNode result{source.op(), domain_of(source.domain()), source.overload(), source.name()};
    append(result.inputs, source.inputs());
    append(result.outputs, source.outputs());
    if (result.name.empty() && !result.outputs.empty()) result.name = result.outputs[0];
    for (const wire::Attribute& each : source.attributes()) {
      if (!each.reference().empty()) {
        result.references[each.name()] = each.reference();
      } else {
        result.attributes.set(each.name(), attribute(each));
      }
    }
    return result;
  }

  Attribute tensor_attribute(const wire::Tensor& source) const {
    try {
      return convert(source, path_);
    } catch (const UnsupportedError& error) {
      return Unreadable{error.what()};
    }
  }

  Attribute attribute(const wire::Attribute& source) {
    enum Kind {
      kReal = 1,
      kInteger,
      kText,
      kTensor,
      kGraph,
      kReals,
      kIntegers,
      kTexts,
      kType = 13
    };
    switch (source.type()) {
      case kReal: return double{source.real()};
      case kInteger: return source.integer();
      case kText: return source.text();
      case kGraph: return std::make_shared<const OnnxGraph>(graph(source.graph()));
      case kReals: return std::vector<double>(source.reals().begin(), source.reals().end());
      case kIntegers:
        return std::vector<int64_t>(source.integers().begin(), source.integers().end());
      case kTexts: return std::vector<std::string>(source.texts().begin(), source.texts().end());
      case kTensor: return tensor_attribute(source.tensor());
      case kType: return int64_t{0};  // That of an empty optional, which gets it from its use.
      default: return Unreadable{fmt::format("a value of kind {}", source.type())};
    }
  }

  std::optional<fs::path> path_;
  std::vector<std::string> unsupported_;
};

OnnxModel convert_model(wire::Model source, const std::optional<fs::path>& path) {
  if (!source.has_graph() || source.opsets().empty())
    throw FileError("this is not an ONNX model, or it is truncated: it has no graph or no opset");
  order_nodes(source);
  return Converter(path).model(source);
}

constexpr std::string_view kModel = "an ONNX model";

}  // namespace

OnnxModel parse_onnx(std::string_view bytes) {
  return convert_model(parse_message<wire::Model>(bytes, kModel), std::nullopt);
}

OnnxModel read_onnx(const fs::path& path) {
  // On a line of its own, so that the file's bytes are gone before the tensors are made.
  auto source = parse_message<wire::Model>(read_program_file(path), kModel);
  return convert_model(std::move(source), path);
}

Tensor parse_onnx_tensor(std::string_view bytes) {
  return convert(parse_message<wire::Tensor>(bytes, "an ONNX tensor"), std::nullopt);
}

DType onnx_dtype(int64_t code) {
  static const std::map<int64_t, std::string_view> kOthers = {
      {0, "undefined"}, {8, "string"}, {14, "complex64"}, {15, "complex128"}};
  if (const auto dtype = find_dtype(code)) return *dtype;
  fail<UnsupportedError>("the dtype {}", kOthers.contains(code) ? std::string(kOthers.at(code))
                                                                : std::to_string(code));
}

}  // namespace cinter::formats
