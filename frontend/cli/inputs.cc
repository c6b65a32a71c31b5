#include <charconv>
#include <cstring>
#include <random>

#include "frontend/cli/commands.h"
#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "frontend/formats/onnx_file.h"
#include "runtime/support.h"

namespace cinter::cli {
namespace {

using Lists = std::map<std::string, std::vector<int64_t>>;

TensorInfo find_input(const Program& program, const std::string& name) {
  if (const auto own = program.defaults().find(name); own != program.defaults().end()) {
    const Tensor& value = own->second;
    return {name, value.dtype(), {value.shape().begin(), value.shape().end()}};
  }
  const auto& inputs = program.inputs();
  const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
  if (found != inputs.end()) return *found;
  fail<InputError>(
      "unknown input \"{}\"; the model's inputs are {}", name,
      join(transformed(inputs, [](const TensorInfo& info) { return '"' + info.name + '"'; })));
}

Lists parse_lists(const Program& program, const std::vector<std::string>& assignments,
                  char separator) {
  Lists lists;
  for (const std::string& assignment : assignments) {
    const auto [name, text] = split_assignment(assignment);
    std::vector<int64_t>& numbers = lists[find_input(program, name).name];
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); at < end;) {
      const auto [next, error] = std::from_chars(at, end, numbers.emplace_back());
      if (error != std::errc() || (next != end && *next != separator)) {
        fail<UsageError>("\"{}\" is not a list of integers with '{}' between them", text,
                         separator);
      }
      at = next + 1;
    }
  }
  return lists;
}

Tensor read_tensor(const std::filesystem::path& path) {
  try {
    const std::string bytes = formats::read_file(path);
    return path.extension() == ".pb" ? formats::parse_onnx_tensor(bytes)
                                     : formats::parse_npy(bytes);
  } catch (const Error&) {
    rethrow_in(path.string());
  }
}

/// NumPy's defaults are float64 and int64, and it has no bfloat16 and no tiny types, so those are
/// converted.
Tensor convert(const Tensor& tensor, const TensorInfo& input, bool tells = true) {
  const DType from = tensor.dtype();
  if (from == input.dtype) return tensor;
  const bool narrows_float = (from == DType::f64 && input.dtype == DType::f32) ||
                             (from == DType::f32 && is_float(input.dtype) &&
                              (input.dtype == DType::bf16 || is_tiny(input.dtype)));
  if (!narrows_float && !(is_integer(from) && is_integer(input.dtype))) {
    fail<InputError>("input \"{}\" is {}, but the model takes {}", input.name, tensor, input.dtype);
  }
  Tensor result = tensor.cast(input.dtype);
  for (int64_t n = 0; n < tensor.size() && !narrows_float; ++n) {
    if (result.at(n).real() != tensor.at(n).real()) {
      fail<InputError>("input \"{}\" holds {}, which does not fit {}", input.name, tensor.at(n),
                       input.dtype);
    }
  }
  if (tells)
    fmt::print(stderr, "note: converted input \"{}\" from {} to {}\n", input.name, from,
               input.dtype);
  return result;
}

/// Floats are drawn around zero. Integers are 1, which is valid as an id, a length and a divisor.
Tensor invent(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random) {
  Tensor tensor(dtype, shape);
  std::normal_distribution<double> normal;
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, is_float(dtype) ? normal(random) : 1);
  return tensor;
}

void invent_missing(const Program& program, Lists shapes, const Lists& offsets, Tensors& tensors) {
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  std::map<std::string, int64_t> sizes;
  for (const TensorInfo& input : program.inputs()) {
    if (offsets.contains(input.name) && !offsets.at(input.name).empty() && !input.shape.empty())
      sizes[input.shape[0].str()] = offsets.at(input.name).back();
    if (!shapes.contains(input.name) || shapes[input.name].size() != input.shape.size()) continue;
    for (size_t d = 0; d < input.shape.size(); ++d)
      sizes[input.shape[d].str()] = shapes[input.name][d];
  }
  std::mt19937 random(0);
  for (const TensorInfo& input : program.inputs()) {
    if (tensors.contains(input.name)) continue;
    const auto size_of = [&](const Dim& dim) {
      return dim.constant().value_or(sizes.try_emplace(dim.str(), 1).first->second);
    };
    tensors[input.name] =
        invent(input.dtype,
               shapes.contains(input.name) ? shapes[input.name] : transformed(input.shape, size_of),
               random);
  }
  for (const auto& [name, value] : program.defaults()) {
    if (shapes.contains(name) && !tensors.contains(name))
      tensors[name] = invent(value.dtype(), shapes[name], random);
  }
}

/// In the order of the numbers in their names, since they may be the frames of a stream.
std::vector<std::filesystem::path> archives_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (!is_hidden && strcasecmp(entry.path().extension().c_str(), ".npz") == 0)
      files.push_back(entry.path());
  }
  if (error) fail<FileError>("{}: cannot list the samples: {}", folder.string(), error.message());
  if (files.empty()) fail<FileError>("{}: it holds no .npz file", folder.string());
  std::ranges::sort(
      files, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

/// An array called NAME.lod holds the offsets of the input NAME.
void add_archive(const Program& program, const std::filesystem::path& file, bool tells,
                 Tensors& sample) {
  const Tensors arrays = formats::read_npz(file);
  for (const auto& [name, array] : arrays) {
    const std::string owner = name.substr(0, name.rfind('.'));
    if (name.ends_with(".lod") && arrays.contains(owner)) {
      if (!is_integer(array.dtype())) fail<InputError>("the offsets \"{}\" are {}", name, array);
      sample.at(owner).set_offsets(array.cast(DType::i64).values<int64_t>());
    } else {
      sample[name] = convert(array, find_input(program, name), tells);
    }
  }
}

}  // namespace

std::pair<std::string, std::string> split_assignment(const std::string& text) {
  const size_t at = text.find('=');
  if (at == std::string::npos) fail<UsageError>("\"{}\" is not of the form NAME=VALUE", text);
  return {text.substr(0, at), text.substr(at + 1)};
}

Program read_model(const Arguments& arguments, std::vector<std::string> outputs) {
  const ReadOptions options{arguments.params, std::move(outputs)};
  if (!arguments.piped_model) return read_program(arguments.model, options);
  return read_program_bytes(std::as_bytes(std::span(*arguments.piped_model)), options);
}

Tensors gather_inputs(const Program& program, const Arguments& arguments, bool make_up) {
  Tensors tensors = arguments.given;
  for (const std::string& assignment : arguments.inputs) {
    const auto [name, file] = split_assignment(assignment);
    const TensorInfo input = find_input(program, name);
    if (!tensors.emplace(name, convert(read_tensor(file), input)).second)
      fail<UsageError>("input \"{}\" is given twice", name);
  }
  const Lists offsets = parse_lists(program, arguments.offsets, ',');
  if (make_up)
    invent_missing(program, parse_lists(program, arguments.shapes, 'x'), offsets, tensors);
  for (const auto& [name, list] : offsets) {
    try {
      if (list.empty()) throw InputError("its offsets are empty");
      if (tensors.contains(name)) tensors[name].set_offsets(list);
    } catch (const Error&) {
      rethrow_in(fmt::format("input \"{}\"", name));
    }
  }
  return tensors;
}

std::vector<Tensors> gather_samples(const Program& program, const Arguments& arguments) {
  const Tensors given = gather_inputs(program, arguments, false);
  if (arguments.samples.empty()) return given.empty() ? std::vector<Tensors>() : std::vector{given};
  std::vector<Tensors> samples;
  for (const std::filesystem::path& file : archives_in(arguments.samples)) {
    try {
      const bool is_first = samples.empty();
      add_archive(program, file, is_first, samples.emplace_back(given));
    } catch (const Error&) {
      rethrow_in(file.string());
    }
  }
  return samples;
}

}  // namespace cinter::cli
