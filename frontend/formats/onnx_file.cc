#include "frontend/formats/onnx_file.h"

#include <array>
#include <charconv>

#include "frontend/formats/files.h"
#include "onnx.pb.h"
#include "runtime/memory.h"
#include "runtime/support.h"

namespace cinter::formats {
namespace {

namespace fs = std::filesystem;
namespace wire = onnx_wire;

template <class Message>
Message parse_message(std::string_view bytes, std::string_view what) {
  Message message;
  if (bytes.size() > INT32_MAX ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail<FileError>("this is not {}, or it is truncated or damaged", what);
  }
  return message;
}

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

std::string read_external(const wire::Tensor& tensor, const fs::path& folder, int64_t needed) {
  std::map<std::string, std::string> entries{{"offset", "0"}, {"length", std::to_string(needed)}};
  for (const wire::Entry& entry : tensor.external()) entries[entry.key()] = entry.value();
  const auto number = [&](const char* key) {
    int64_t value = -1;
    std::from_chars(entries[key].data(), entries[key].data() + entries[key].size(), value);
    if (value < 0) fail<FileError>("its external {} \"{}\" is no size", key, entries[key]);
    return static_cast<uintmax_t>(value);
  };
  // By the name alone, since model hubs keep their files as links into a cache.
  const fs::path location = fs::path(entries["location"]).lexically_normal();
  if (location.empty() || location.is_absolute() || *location.begin() == "..") {
    fail<FileError>("its external file \"{}\" is outside the model's folder", entries["location"]);
  }
  std::error_code error;
  const uintmax_t size = fs::file_size(folder / location, error);
  if (error)
    fail<FileError>("cannot read its external file \"{}\": {}", location.string(), error.message());
  if (number("offset") + number("length") > size) {
    fail<FileError>("its external file \"{}\" is truncated: it has {} bytes", location.string(),
                    size);
  }
  try {
    return read_file(folder / location, number("offset"), number("length"));
  } catch (const Error&) {
    rethrow_in(fmt::format("its external file \"{}\"", location.string()));
  }
}

Tensor convert(const wire::Tensor& tensor, const std::optional<fs::path>& folder) {
  const DType dtype = onnx_dtype(tensor.dtype());
  const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  if (tensor.location() == 1) {
    if (!folder) throw FileError("its data is in another file");
    return tensor_from_bytes(
        dtype, shape,
        read_external(tensor, *folder, runtime::checked_size(dtype, shape) * size_of(dtype)));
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

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

template <class Opsets>
OnnxOpsets convert_opsets(const Opsets& opsets) {
  OnnxOpsets result;
  for (const wire::Opset& opset : opsets) result[domain_of(opset.domain())] = opset.version();
  return result;
}

class Converter {
 public:
  explicit Converter(fs::path folder) : folder_(std::move(folder)) {}

  OnnxModel model(const wire::Model& source) {
    OnnxModel result{convert_opsets(source.opsets()), graph(source.graph())};
    for (const wire::Function& each : source.functions())
      result.functions.push_back(function(each));
    result.unsupported = std::move(unsupported_);
    return result;
  }

 private:
  OnnxFunction function(const wire::Function& source) {
    OnnxFunction result{source.name(), domain_of(source.domain()), source.overload(),
                        convert_opsets(source.opsets())};
    for (const wire::Attribute& each : source.defaults())
      result.defaults.set(each.name(), attribute(each));
    for (const std::string& name : source.inputs()) result.body.inputs.push_back({name});
    append(result.body.outputs, source.outputs());
    for (const wire::Node& each : source.nodes()) result.body.nodes.push_back(node(each));
    return result;
  }

  OnnxGraph graph(const wire::Graph& source) {
    OnnxGraph result;
    for (const wire::Tensor& tensor : source.initializers()) {
      try {
        result.initializers[tensor.name()] = convert(tensor, folder_);
      } catch (const UnsupportedError& error) {
        unsupported_.push_back(fmt::format("initializer \"{}\": {}", tensor.name(), error.what()));
      } catch (const Error&) {
        rethrow_in(fmt::format("initializer \"{}\"", tensor.name()));
      }
    }
    if (source.sparse_initializers_size() > 0) unsupported_.emplace_back("sparse initializers");
    for (const wire::ValueInfo& info : source.inputs()) {
      // Old files list their weights among the inputs too.
      if (!result.initializers.contains(info.name())) result.inputs.push_back(input(info));
    }
    for (const wire::ValueInfo& info : source.outputs()) result.outputs.push_back(info.name());
    for (const wire::Node& each : source.nodes()) result.nodes.push_back(node(each));
    return result;
  }

  OnnxInput input(const wire::ValueInfo& info) {
    OnnxInput result{info.name()};
    if (!info.has_type()) return result;
    try {
      if (!info.type().has_tensor()) throw UnsupportedError("a sequence, map or optional");
      result.dtype = onnx_dtype(info.type().tensor().dtype());
    } catch (const UnsupportedError& error) {
      unsupported_.push_back(fmt::format("input \"{}\": {}", info.name(), error.what()));
    }
    if (!info.type().tensor().has_shape()) return result;
    Shape& shape = result.shape.emplace();
    for (const wire::Dim& dim : info.type().tensor().shape().dims()) {
      if (dim.has_value() && dim.value() >= 0) {
        shape.emplace_back(dim.value());
      } else {
        const bool is_named = !dim.name().empty() && dim.name() != "?";
        shape.emplace_back(is_named ? dim.name() : fmt::format("{}.{}", info.name(), shape.size()));
      }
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

  Attribute attribute(const wire::Attribute& source) {
    enum Kind { kReal = 1, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };
    switch (source.type()) {
      case kReal: return double{source.real()};
      case kInteger: return source.integer();
      case kText: return source.text();
      case kGraph: return std::make_shared<const OnnxGraph>(graph(source.graph()));
      case kReals: return std::vector<double>(source.reals().begin(), source.reals().end());
      case kIntegers:
        return std::vector<int64_t>(source.integers().begin(), source.integers().end());
      case kTexts: return std::vector<std::string>(source.texts().begin(), source.texts().end());
      case kTensor: try { return convert(source.tensor(), folder_);
        } catch (const UnsupportedError& error) {
          return Unreadable{error.what()};
        }
      default: return Unreadable{fmt::format("a value of kind {}", source.type())};
    }
  }

  fs::path folder_;
  std::vector<std::string> unsupported_;
};

}  // namespace

OnnxModel parse_onnx(std::string_view bytes, const fs::path& folder) {
  const auto source = parse_message<wire::Model>(bytes, "an ONNX model");
  if (!source.has_graph() || source.opsets().empty()) {
    throw FileError("this is not an ONNX model, or it is truncated: it has no graph or no opset");
  }
  return Converter(folder).model(source);
}

Tensor parse_onnx_tensor(std::string_view bytes) {
  return convert(parse_message<wire::Tensor>(bytes, "an ONNX tensor"), std::nullopt);
}

DType onnx_dtype(int64_t code) {
  static const std::map<int64_t, DType> kKnown = {
      {1, DType::f32},  {2, DType::u8},   {3, DType::i8},      {4, DType::u16},  {5, DType::i16},
      {6, DType::i32},  {7, DType::i64},  {9, DType::boolean}, {10, DType::f16}, {11, DType::f64},
      {12, DType::u32}, {13, DType::u64}, {16, DType::bf16}};
  static const std::map<int64_t, std::string_view> kOthers = {
      {0, "undefined"},     {8, "string"},
      {14, "complex64"},    {15, "complex128"},
      {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"},
      {19, "float8e5m2"},   {20, "float8e5m2fnuz"},
      {21, "uint4"},        {22, "int4"},
      {23, "float4e2m1"},   {24, "float8e8m0"},
      {25, "uint2"},        {26, "int2"}};
  if (kKnown.contains(code)) return kKnown.at(code);
  fail<UnsupportedError>("the dtype {}", kOthers.contains(code) ? std::string(kOthers.at(code))
                                                                : std::to_string(code));
}

}  // namespace cinter::formats
