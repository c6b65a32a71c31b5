#include "runtime/call/executable.h"

#include <utility>

#include "runtime/call/cancellation.h"
#include "runtime/call/shared_state.h"
#include "runtime/routines/fourier.h"
#include "runtime/routines/linalg.h"
#include "runtime/routines/margins.h"
#include "runtime/routines/selection.h"
#include "runtime/routines/sequences.h"
#include "runtime/support.h"
#include "runtime/threads/crowding.h"
#include "runtime/threads/pacing.h"

namespace cinter::runtime {
namespace {

constexpr int64_t kUnknown = -1;

std::optional<int64_t> run_paced(const Executable& executable, Invocation& invocation) {
  Frame& frame = invocation.frame;
  // A crowded moment says nothing about what the threads are worth.
  if (frame.threads == 1 || is_held_below(frame.threads)) return invocation.run();
  thread_local Pacing pacing;  // Each caller has a team of its own.
  if (pacing.starts_alone(&executable, {frame.sizes, executable.signature.sizes.size()},
                          Pacing::Clock::now())) {
    frame.threads = 1;
  }
  const auto fault = invocation.run();
  pacing.finish(Pacing::Clock::now());
  return fault;
}

}  // namespace

std::shared_ptr<SharedState> make_shared_state() { return std::make_shared<SharedState>(); }

const std::map<std::string, Routine>& routines() {
  static const std::map<std::string, Routine> kRoutines = {
      {"cinter_argsort", cinter_argsort},
      {"cinter_cholesky", cinter_cholesky},
      {"cinter_fill_margins", cinter_fill_margins},
      {"cinter_fourier", cinter_fourier},
      {"cinter_find_true", cinter_find_true},
      {"cinter_order_rows", cinter_order_rows},
      {"cinter_suppress_boxes", cinter_suppress_boxes},
      {"cinter_determinant", cinter_determinant},
      {"cinter_order_sequences", cinter_order_sequences},
      {"cinter_solve_lower", cinter_solve_lower}};
  return kRoutines;
}

std::string describe(const Signature& signature, const Parameter& parameter) {
  const auto dims = transformed(parameter.shape, [&](const Extent& extent) {
    return extent.is_open ? signature.sizes[extent.value] : std::to_string(extent.value);
  });
  return fmt::format("{}[{}{}]", parameter.dtype, join(dims, ","),
                     parameter.part == InputPart::offsets ? " + 1" : "");
}

std::string fault_message(const std::string& check, int64_t value) {
  std::vector<char> text(check.size() + sizeof "-9223372036854775808");
  write_fault(text, check.c_str(), value);
  return text.data();
}

TensorCall::TensorCall(std::shared_ptr<const Executable> executable, bool flushes_denormals)
    : executable_(std::move(executable)),
      blocks_(executable_->signature.blocks),
      invocation_(executable_->code.plan, executable_->code.run, flushes_denormals, blocks_) {
  const Signature& signature = executable_->signature;
  for (const Tensor& constant : executable_->constants) constant_data_.push_back(constant.data());
  input_data_.resize(signature.parameters.size());
  whole_offsets_.resize(2 * signature.parameters.size());
  output_data_.resize(signature.results.size());
  stand_ins_.resize(signature.results.size());
  sizes_.resize(signature.sizes.size());
  profile_.resize(signature.steps.size());
  for (const Result& result : signature.results)
    output_dims_.resize(output_dims_.size() + result.rank);
  invocation_.frame = {.inputs = input_data_.data(),
                       .outputs = output_data_.data(),
                       .constants = constant_data_.data(),
                       .sizes = sizes_.data(),
                       .output_dims = output_dims_.data(),
                       .profile = profile_.data(),
                       .shared = executable_->shared.get(),
                       .host = {reserve_output, [](Frame*) { return is_cancelled(); }, this}};
}

std::optional<std::string> TensorCall::bind(std::span<const Tensor* const> inputs, int threads) {
  const Signature& signature = executable_->signature;
  inputs_.assign(inputs.begin(), inputs.end());
  has_ragged_input_ =
      std::ranges::any_of(inputs, [](const Tensor* input) { return !input->offsets().empty(); });
  std::ranges::fill(sizes_, kUnknown);
  for (size_t n = 0; n < signature.parameters.size(); ++n) {
    if (auto problem = bind_parameter(n, *inputs[signature.parameters[n].input])) return problem;
  }
  invocation_.frame.threads = std::clamp<int64_t>(threads, 1, kMaxThreads);
  const auto guard = invocation_.plan();
  if (!guard) return std::nullopt;
  return fmt::format("{}, where {}", signature.guards.at(*guard), describe_sizes());
}

std::optional<std::string> TensorCall::bind_parameter(size_t number, const Tensor& tensor) {
  const Signature& signature = executable_->signature;
  const Parameter& parameter = signature.parameters[number];
  const std::string& name = signature.inputs[parameter.input];
  const auto mismatch = [&] {
    return fmt::format("input \"{}\" is {}, but the model takes {}", name, tensor,
                       describe(signature, parameter));
  };
  if (parameter.part == Parameter::Part::sizes) {
    if (tensor.size() != std::ssize(parameter.shape)) return mismatch();
    for (int64_t n = 0; n < std::ssize(parameter.shape); ++n) {
      const int64_t value = tensor.at(n).integer();
      if (value < -1 || value > kMaxBytes)
        return fmt::format("input \"{}\" holds the size {}", name, value);
      sizes_[parameter.shape[n].value] = value + 1;
    }
    return std::nullopt;
  }
  std::span<const int64_t> shape = tensor.shape();
  int64_t offset_count = 2;
  if (parameter.part == Parameter::Part::values) {
    if (tensor.dtype() != parameter.dtype) throw InputError(mismatch());
    if (shape.size() != parameter.shape.size()) return mismatch();
    input_data_[number] = tensor.data();
  } else if (const auto offsets = offsets_of(parameter.split); offsets.empty()) {
    whole_offsets_[2 * number + 1] = shape[0];
    input_data_[number] = &whole_offsets_[2 * number];
    shape = {&offset_count, 1};
  } else {
    input_data_[number] = offsets.data();
    offset_count = std::ssize(offsets);
    shape = {&offset_count, 1};
  }
  // The open size of offsets is the number of sequences.
  const int64_t excess = parameter.part == Parameter::Part::offsets ? 1 : 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    const auto [value, is_open] = parameter.shape[d];
    if (!is_open) {
      if (shape[d] != value) return mismatch();
    } else if (sizes_[value] == kUnknown) {
      sizes_[value] = shape[d] - excess;
    } else if (sizes_[value] != shape[d] - excess) {
      return fmt::format("{}, and {} is {} elsewhere", mismatch(), signature.sizes[value],
                         sizes_[value]);
    }
  }
  return std::nullopt;
}

std::string TensorCall::describe_sizes() const {
  std::vector<std::string> parts;
  parts.reserve(sizes_.size());
  for (size_t n = 0; n < sizes_.size(); ++n) {
    parts.push_back(fmt::format("{} is {}", executable_->signature.sizes[n], sizes_[n]));
  }
  return join(parts);
}

std::span<const int64_t> TensorCall::offsets_of(const Split& split) const {
  if (!has_ragged_input_) return {};
  for (const size_t input : split) {
    if (!inputs_[input]->offsets().empty()) return inputs_[input]->offsets();
  }
  return {};
}

void TensorCall::require_agreement(const Split& split) const {
  std::optional<size_t> first;
  for (const size_t input : split) {
    if (inputs_[input]->offsets().empty()) continue;
    if (!first) first = input;
    const std::vector<int64_t>& a = inputs_[*first]->offsets();
    const std::vector<int64_t>& b = inputs_[input]->offsets();
    if (input == first || a == b) continue;
    const auto [x, y] = std::ranges::mismatch(a, b);
    const std::vector<std::string>& names = executable_->signature.inputs;
    fail<InputError>(
        "the rows of inputs \"{}\" and \"{}\" meet, but they are split differently: {}",
        names[*first], names[input],
        a.size() != b.size() ? fmt::format("into {} and {} sequences", a.size() - 1, b.size() - 1)
                             : fmt::format("sequence {} has {} and {} rows", x - a.begin() - 1,
                                           *x - x[-1], *y - y[-1]));
  }
}

template <class Visit>
void TensorCall::for_each_output(Visit visit) const {
  Dims dims = output_dims_;
  for (size_t n = 0; n < outputs_.size(); ++n) {
    const size_t rank = executable_->signature.results[n].rank;
    visit(n, dims.first(rank));
    dims = dims.subspan(rank);
  }
}

void TensorCall::run(std::span<Tensor* const> outputs, int64_t seed) {
  const Signature& signature = executable_->signature;
  if (has_ragged_input_) {
    for (const Split& split : signature.meetings) require_agreement(split);
  }
  if (!invocation_.reserve())
    fail<Error>("out of memory: cannot allocate {} bytes", invocation_.needed_bytes());
  outputs_.assign(outputs.begin(), outputs.end());
  for_each_output([&](size_t n, Dims dims) {
    // Only the end of the run shows whether data makes the shape what the caller wants.
    if (outputs[n]->has_fixed_shape() &&
        (outputs[n]->size() == 0 || !std::ranges::equal(dims, outputs[n]->shape()))) {
      outputs_[n] = &stand_ins_[n];
    }
    shape_output(n, dims);
  });
  for (size_t n = 0; n < outputs.size(); ++n) require_apart(n);
  Frame& frame = invocation_.frame;
  frame.seed = seed;
  if (const auto check = run_paced(*executable_, invocation_)) {
    if (refusal_) std::rethrow_exception(std::exchange(refusal_, nullptr));
    if (frame.failure == kCancelled) throw CancelledError(kCancelled);
    if (frame.failure != nullptr) throw Error(frame.failure);
    throw InputError(fault_message(signature.checks.at(*check), frame.fault_value));
  }
  for_each_output([&](size_t n, Dims dims) {
    if (!std::ranges::equal(dims, outputs_[n]->shape())) shape_output(n, dims);
    if (const Tensor* own = std::exchange(outputs_[n], outputs[n]); own != outputs[n]) {
      shape_output(n, dims);
      std::ranges::copy(bytes_of(*own), static_cast<char*>(outputs[n]->data()));
    }
    if (has_ragged_input_) outputs[n]->set_offsets(offsets_of(signature.results[n].split));
  });
}

void TensorCall::shape_output(size_t number, Dims dims) {
  const Result& result = executable_->signature.results[number];
  try {
    if (contains(inputs_, outputs_[number])) throw InputError("it is also an input");
    outputs_[number]->resize(result.dtype, dims);
  } catch (const Error&) {
    rethrow_in(fmt::format("output \"{}\"", result.name));
  }
  output_data_[number] = outputs_[number]->data();
}

/// It stays flat until the run ends, by when all its dims are known.
bool TensorCall::reserve_output(Frame* frame, int64_t output, int64_t bytes) {
  auto& call = *static_cast<TensorCall*>(frame->host.self);
  try {
    const int64_t count = bytes / size_of(call.executable_->signature.results[output].dtype);
    call.shape_output(output, {&count, 1});
    call.require_apart(output);
    return true;
  } catch (...) {
    call.refusal_ = std::current_exception();
    return false;
  }
}

void TensorCall::require_apart(size_t output) const {
  const Bytes own = bytes_of(*outputs_[output]);
  const auto touches = [&](const Tensor* other) { return overlap(bytes_of(*other), own); };
  if (std::ranges::any_of(inputs_, touches) || std::ranges::count_if(outputs_, touches) > 1) {
    fail<InputError>("the buffer of output \"{}\" overlaps another of the run's tensors",
                     executable_->signature.results[output].name);
  }
}

}  // namespace cinter::runtime
