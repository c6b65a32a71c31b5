#include "frontend/export/c_source.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include <set>

#include "frontend/export/c_templates.h"

namespace cinter::exporting {
namespace {

using runtime::Extent;
using runtime::Parameter;
using Part = Parameter::Part;

/// Safe in a string and in a `//` comment. "?" could start a trigraph.
std::string escaped(std::string_view text, std::string_view also = "") {
  std::string result;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '\\' && c != '?' && !contains(also, c);
    result += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return result;
}

std::string literal(const std::string& text) { return '"' + escaped(text, "\"") + '"'; }

/// An initialiser. C has no empty one.
std::string braced(const std::vector<std::string>& items) {
  return "{" + (items.empty() ? "0" : join(items)) + "}";
}

std::string extents(std::span<const Extent> shape) {
  return "(const cinter_exported_extent[])" + braced(transformed(shape, [](const Extent& extent) {
           return fmt::format("{{{}, {:d}}}", extent.value, extent.is_open);
         }));
}

std::string c_type(DType dtype) {
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  return fmt::format("{}int{}_t", is_signed_integer(dtype) && !is_tiny(dtype) ? "" : "u",
                     8 * size_of(dtype));
}

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// The tables of the model, which both interfaces have.
class Writer {
 public:
  Writer(const frontend::Artifact& artifact, const frontend::Lowered& lowered,
         const Options& options, const std::string& name)
      : lowered_(lowered),
        signature_(artifact.signature),
        options_(options),
        name_(name),
        sizes_(signature_.sizes.size()) {
    for (const Tensor& constant : artifact.constants) constants_.push_back(embed(constant));
  }

 protected:
  template <class T>
  void define(const char* field, const T& value) {
    fields_.push_back(fmt::arg(field, value));
  }

  CSource finish(std::string_view declarations, std::string_view definitions) {
    const runtime::NamedSet& isa = runtime::named_set(options_.isa);
    if (options_.flush_denormals) note("Denormal floats count as zero during a run.");
    define("name", name_);
    define("version", CINTER_VERSION);
    define("isa", isa.name);
    define("features", isa.features);
    define("flushes", options_.flush_denormals);
    define("code", kCodePrefix);
    define("alignment", runtime::kAlignment);
    define("notes", notes_);
    define("run_arguments", join(run_arguments_, ",\n    "));
    define("constants", braced(constants_));
    define("parameter_count", signature_.parameters.size());
    define("parameters", braced(transformed(signature_.parameters,
                                            std::bind_front(&Writer::parameter_row, this))));
    define("result_count", signature_.results.size());
    define("results",
           braced(transformed(signature_.results, std::bind_front(&Writer::result_row, this))));
    define("block_count", signature_.blocks);
    define("is_random", signature_.is_random);
    define("has_seed", options_.seed.has_value());
    define("seed", options_.seed.value_or(0));
    define("size_count", sizes_.size());
    define("sizes", braced(sizes_));
    define("size_names", braced(transformed(signature_.sizes, literal)));
    define("guards", braced(transformed(signature_.guards, literal)));
    define("checks", braced(transformed(signature_.checks, literal)));
    define("inputs", braced(inputs_));
    define("outputs", braced(outputs_));
    define("declarations", fmt::vformat(declarations, fields_));
    define("definitions", fmt::vformat(definitions, fields_));
    return {fmt::vformat(kHeader, fields_), fmt::vformat(kSource, fields_), std::move(weights_)};
  }

  /// Returns the address, as C.
  std::string embed(const Tensor& tensor) {
    const int64_t offset = round_up(std::ssize(weights_), runtime::kAlignment);
    weights_.resize(offset);
    weights_ += runtime::bytes_of(tensor);
    return fmt::format("cinter_weights + {}", offset);
  }

  std::string identifier(const char* prefix, std::string name) {
    std::ranges::replace_if(name, std::not_fn(is_alphanumeric), '_');
    std::string unique = prefix + name;
    for (int n = 2; !identifiers_.insert(unique).second; ++n) {
      unique = fmt::format("{}{}_{}", prefix, name, n);
    }
    return unique;
  }

  void note(const std::string& text) { notes_ += "//   " + escaped(text) + "\n"; }

  /// Returns its address.
  std::string fix_input(const std::string& name, const Tensor& value) {
    note(fmt::format("Input \"{}\" is fixed at {}.", name,
                     value.size() == 1 ? fmt::format("{}", value.at(0)) : "the given value"));
    return embed(value);
  }

  /// The sizes that such an input has or holds are no arguments.
  void fix_sizes(const Tensors& inputs) {
    for (const Parameter& parameter : signature_.parameters) {
      const auto fixed = inputs.find(signature_.inputs[parameter.input]);
      CINTER_ASSERT(fixed != inputs.end() || parameter.part != Part::sizes);
      if (fixed == inputs.end() || parameter.part == Part::offsets) continue;
      const Tensor& tensor = fixed->second;
      for (int64_t d = 0; d < std::ssize(parameter.shape); ++d) {
        if (!parameter.shape[d].is_open) continue;
        const int64_t number = parameter.shape[d].value;
        const int64_t value =
            parameter.part == Part::sizes ? tensor.at(d).integer() + 1 : tensor.shape()[d];
        sizes_[number] = std::to_string(value);
        fixed_sizes_.bind(lowered_.module.sizes[number], value);
      }
    }
  }

  const Shape& shape_of(const runtime::Result& result) const {
    return lowered_.module.output_shapes[&result - signature_.results.data()];
  }

  const frontend::Lowered& lowered_;
  const runtime::Signature& signature_;
  const Options& options_;
  std::string name_;
  lang::Substitution fixed_sizes_;
  /// Each entry is a piece of C.
  std::vector<std::string> run_arguments_, sizes_, inputs_, outputs_;

 private:
  /// An input's values come before its other parts.
  std::string parameter_row(const Parameter& parameter) const {
    const std::string name = literal(signature_.inputs[parameter.input]);
    if (parameter.part == Part::sizes) return "{" + name + "}";
    const Parameter& values =
        *std::ranges::find(signature_.parameters, parameter.input, &Parameter::input);
    return fmt::format("{{{}, {}, {}, {}, {}}}", name, size_of(parameter.dtype),
                       parameter.shape.size(), extents(parameter.shape),
                       parameter.part == Part::offsets ? extents(values.shape) : "0");
  }

  std::string result_row(const runtime::Result& result) const {
    return fmt::format("{{{}, {}, {}, {:d}}}", literal(result.name), size_of(result.dtype),
                       result.rank, lang::is_computed_shape(shape_of(result)));
  }

  std::string notes_, weights_;
  std::set<std::string> identifiers_;
  std::vector<std::string> constants_;
  fmt::dynamic_format_arg_store<fmt::format_context> fields_;
};

/// The caller brings the sizes and all tensors.
class RunWriter : Writer {
 public:
  using Writer::Writer;

  CSource write() && {
    run_arguments_ = {name_ + "_context* context"};
    add_sizes();
    define("plan_arguments", join(run_arguments_, ",\n    "));
    for (const Parameter& parameter : signature_.parameters)
      inputs_.push_back(add_buffer(parameter));
    for (const runtime::Result& result : signature_.results) add_result(result);
    for (const std::string& guard : signature_.guards) note("Required: " + guard + ".");
    return finish(kDeclarations, kDefinitions);
  }

 private:
  /// A run takes one list of offsets for an input, whichever others its rows meet.
  const Parameter& first_like(const Parameter& parameter) const {
    return *std::ranges::find_if(signature_.parameters, [&](const Parameter& other) {
      return other.input == parameter.input && other.part == parameter.part;
    });
  }

  void add_sizes() {
    fix_sizes(lowered_.pinned);
    std::map<int64_t, int64_t> shared;
    for (const Parameter& parameter : signature_.parameters) {
      if (parameter.part == Part::offsets && &first_like(parameter) != &parameter)
        shared[parameter.shape[0].value] = first_like(parameter).shape[0].value;
    }
    for (int64_t n = 0; n < std::ssize(sizes_); ++n) {
      if (shared.contains(n)) sizes_[n] = sizes_[shared[n]];
      if (!sizes_[n].empty()) continue;
      sizes_[n] = identifier("n_", signature_.sizes[n]);
      run_arguments_.push_back("int64_t " + sizes_[n]);
    }
  }

  /// Returns the buffer, as C.
  std::string add_buffer(const Parameter& parameter) {
    if (parameter.part == Part::sizes) return "0";
    const std::string& name = signature_.inputs[parameter.input];
    const bool is_offsets = parameter.part == Part::offsets;
    if (!is_offsets && lowered_.pinned.contains(name))
      return fix_input(name, lowered_.pinned.at(name));
    if (const Parameter& first = first_like(parameter); &first != &parameter)
      return inputs_[&first - signature_.parameters.data()];
    std::string argument = identifier(is_offsets ? "offsets_" : "in_", name);
    run_arguments_.push_back(fmt::format("const {}* {}", c_type(parameter.dtype), argument));
    note(fmt::format("{}: {}input \"{}\", {}", argument, is_offsets ? "sequence offsets of " : "",
                     name, describe(signature_, parameter)));
    return argument;
  }

  void add_result(const runtime::Result& result) {
    const std::string& argument = outputs_.emplace_back(identifier("out_", result.name));
    const bool is_computed = lang::is_computed_shape(shape_of(result));
    run_arguments_.push_back(
        fmt::format("{}{} {}", c_type(result.dtype), is_computed ? "**" : "*", argument));
    note(fmt::format("{}: output \"{}\", {}", argument, result.name,
                     hlir::Type{result.dtype, shape_of(result)}));
    if (is_computed)
      note("  The run finds its size, and points it at memory that lasts until the next run.");
  }
};

/// The library keeps the states, and the caller brings the frames.
class StreamsWriter : Writer {
 public:
  using Writer::Writer;

  CSource write(const StreamSetup& setup) && {
    run_arguments_ = {name_ + "_streams* streams", "const int64_t* active", "int64_t count"};
    fix_sizes(setup.sample);
    for (const lang::Guard& guard : lowered_.module.guards) {
      const int64_t value = fixed_sizes_(guard.value).constant().value();
      using enum lang::Guard::Test;
      if (guard.test == zero ? value != 0 : guard.test == nonzero ? value == 0 : value < 0)
        throw InputError(guard.complaint);
    }
    define("input_ports", braced(transformed(signature_.parameters, [&](const Parameter& each) {
             return add_input(each, setup);
           })));
    define("output_ports", braced(transformed(signature_.results, [&](const runtime::Result& each) {
             return add_output(each, setup);
           })));
    define("counter", counter_);
    define("state_declarations", declarations_);
    define("state_definitions", definitions_);
    return finish(kStreamDeclarations, kStreamDefinitions);
  }

 private:
  /// These two return a `cinter_exported_port`.
  std::string add_input(const Parameter& parameter, const StreamSetup& setup) {
    std::string& argument = inputs_.emplace_back("0");
    if (parameter.part == Part::sizes) return "{0}";
    const std::string& name = signature_.inputs[parameter.input];
    const Tensor& sample = setup.sample.at(name);
    const bool is_tied =
        std::ranges::count(setup.ties, name, &Stream::Ties::value_type::second) > 0;
    if (setup.initial.contains(name) && !is_tied)
      return fmt::format("{{0, {}}}", fix_input(name, sample));
    counter_ = parameter.shape[0].value;
    if (is_tied) return fmt::format("{{{}, {}}}", sample.bytes(), embed(sample));
    argument = identifier("in_", name);
    run_arguments_.push_back(fmt::format("const {}* {}", c_type(parameter.dtype), argument));
    note(fmt::format("{}: input \"{}\", {} for each stream", argument, name,
                     hlir::entry_of(sample, 0)));
    return fmt::format("{{{}}}", sample.bytes());
  }

  std::string add_output(const runtime::Result& result, const StreamSetup& setup) {
    const Shape stacked = fixed_sizes_(shape_of(result));
    const hlir::Type type{result.dtype, {stacked.begin() + 1, stacked.end()}};
    const auto shape = hlir::constant_shape(type.shape);
    if (!shape) fail<UnsupportedError>("data decides the size of output \"{}\"", result.name);
    const int64_t bytes = runtime::checked_size(type.dtype, *shape) * size_of(type.dtype);
    std::string& argument = outputs_.emplace_back("0");
    const auto tie = setup.ties.find(result.name);
    if (tie == setup.ties.end()) {
      argument = identifier("out_", result.name);
      run_arguments_.push_back(fmt::format("{}* {}", c_type(type.dtype), argument));
      note(fmt::format("{}: output \"{}\", {} for each stream", argument, result.name, type));
      return fmt::format("{{{}, 0, -1}}", bytes);
    }
    const std::string& input = tie->second;
    const Tensor& start = setup.initial.at(input);
    if (start.dtype() != type.dtype || start.shape() != *shape) {
      fail<InputError>("a library's states keep their sizes, but input \"{}\" goes from {} to {}",
                       input, start, type);
    }
    const auto name_of = [&](const Parameter& each) { return signature_.inputs[each.input]; };
    const auto number =
        std::ranges::find(signature_.parameters, input, name_of) - signature_.parameters.begin();
    const std::string function =
        fmt::format("{0}* {1}_{2}({1}_streams* streams, int64_t stream)", c_type(type.dtype), name_,
                    identifier("state_", input));
    declarations_ += fmt::format("{};  // Input \"{}\", {}\n", function, escaped(input), type);
    definitions_ += fmt::format(
        "{} {{\n  return cinter_exported_streams_state((void*)streams, stream, {});\n}}\n",
        function, number);
    return fmt::format("{{{}, 0, {}}}", bytes, number);
  }

  int64_t counter_ = 0;
  std::string declarations_, definitions_;
};

}  // namespace

CSource write_c(const frontend::Artifact& artifact, const frontend::Lowered& lowered,
                const Options& options, const std::string& name,
                const std::optional<StreamSetup>& streams) {
  return streams ? StreamsWriter(artifact, lowered, options, name).write(*streams)
                 : RunWriter(artifact, lowered, options, name).write();
}

}  // namespace cinter::exporting
