#include "tests/support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/machine/quota.h"

namespace cinter::test {
namespace {

using runtime::Frame;

/// Bytes between two guards, which are wide enough to catch an access that is a row too far.
Tensor guarded_bytes(int64_t bytes, Side side, const void* read_only_contents = nullptr) {
  constexpr int64_t kGuard = 1 << 20;
  const int64_t inner = round_up(bytes, sysconf(_SC_PAGESIZE)), whole = inner + 2 * kGuard;
  void* mapping = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail<Error>("cannot map {} bytes", whole);
  const std::shared_ptr<void> owner(mapping, [whole](void* start) { munmap(start, whole); });
  std::byte* pages = static_cast<std::byte*>(mapping) + kGuard;
  std::byte* data = side == Side::front ? pages : pages + inner - bytes;
  mprotect(pages, inner, PROT_READ | PROT_WRITE);
  std::memset(pages, 0xff, inner);
  if (read_only_contents != nullptr) {
    std::memcpy(data, read_only_contents, bytes);
    mprotect(pages, inner, PROT_READ);
  }
  return Tensor::view(DType::u8, {bytes}, data, owner);
}

int64_t bytes_of(const runtime::Parameter& parameter, const Frame& frame) {
  if (parameter.part == runtime::InputPart::sizes) return 0;
  int64_t bytes = size_of(parameter.dtype);
  for (const auto [value, is_open] : parameter.shape) {
    bytes *= (is_open ? frame.sizes[value] : value) +
             (parameter.part == runtime::InputPart::offsets ? 1 : 0);
  }
  return bytes;
}

/// What `run_on_copies` stands in for, since a `RunFunction` has no state.
thread_local std::pair<const runtime::Executable*, Side> running;

/// `separate_slots` has the room in a block asked of the host, as that of an output below 0.
size_t request_for(const lang::Reserve& room) {
  return ~(2 * room.place.number + (room.keeps ? 1 : 0));
}

/// The host of one run, which stands between the code and the frame's own.
struct Copies {
  Frame given;
  Side side;
  std::vector<Tensor> outputs = {};
  std::vector<void*> output_data = {};
  /// By address, since blocks trade their memory.
  std::map<void*, Tensor> blocks = {};

  bool reserve_output(int64_t output, int64_t bytes) {
    if (!given.host.reserve_output(&given, output, bytes)) return false;
    outputs[output] = guarded_bytes(bytes, side);
    output_data[output] = outputs[output].data();
    return true;
  }

  /// Whatever it need not keep is lost at once, and not only when it must grow.
  void reserve_block(runtime::Block& block, int64_t bytes, bool keeps) {
    if (bytes <= (keeps ? block.capacity : 0)) return;
    Tensor room = guarded_bytes(bytes, side);
    if (keeps) std::copy_n(block.data, block.capacity, static_cast<std::byte*>(room.data()));
    blocks.erase(block.data);
    block = {static_cast<std::byte*>(room.data()), bytes};
    blocks.emplace(block.data, room);
  }

  static bool reserve(Frame* frame, int64_t request, int64_t bytes) {
    Copies& copies = *static_cast<Copies*>(frame->host.self);
    if (request >= 0) return copies.reserve_output(request, bytes);
    copies.reserve_block(frame->blocks[~request / 2], bytes, ~request % 2 == 1);
    return true;
  }
};

void run_on_copies(Frame* frame) {
  const auto [executable, side] = running;
  Copies copies{*frame, side};
  std::vector<Tensor> inputs;
  for (const runtime::Parameter& parameter : executable->signature.parameters)
    inputs.push_back(
        guarded_bytes(bytes_of(parameter, *frame), side, frame->inputs[inputs.size()]));
  const int64_t* dim = frame->output_dims;
  for (const runtime::Result& result : executable->signature.results) {
    int64_t bytes = size_of(result.dtype);
    for (size_t d = 0; d < result.rank; ++d) bytes *= *dim++;
    copies.outputs.push_back(guarded_bytes(bytes, side));
  }
  const std::span blocks(frame->blocks, executable->signature.blocks);
  for (const runtime::Block& block : blocks)
    std::fill_n(block.data, block.capacity, std::byte{0xff});
  Tensor workspace = guarded_bytes(executable->code.plan(frame), side);
  const auto address = [](Tensor tensor) { return tensor.data(); };
  const auto input_data = transformed(inputs, address);
  copies.output_data = transformed(copies.outputs, address);
  const Frame& given = copies.given;
  frame->inputs = input_data.data();
  frame->outputs = copies.output_data.data();
  frame->workspace = static_cast<std::byte*>(workspace.data());
  frame->host = {Copies::reserve, given.host.is_cancelled, &copies};
  executable->code.run(frame);
  frame->inputs = given.inputs;
  frame->outputs = given.outputs;
  frame->workspace = given.workspace;
  frame->host = given.host;
  for (runtime::Block& block : blocks) {
    if (copies.blocks.contains(block.data)) block = {};
  }
  for (size_t n = 0; n < copies.outputs.size(); ++n)
    std::ranges::copy(copies.outputs[n].values<uint8_t>(), static_cast<uint8_t*>(given.outputs[n]));
}

}  // namespace

GuardedModel::GuardedModel(const frontend::Lowered& lowered, const Options& options)
    : threads_(options.threads > 0 ? options.threads : runtime::available_cpus()),
      plain_(frontend::link(generate(lowered, frontend::codegen_options(options)))) {
  for (const Side side : {Side::front, Side::back}) {
    const auto constants = transformed(plain_->constants, [&](const Tensor& constant) {
      return guarded_bytes(constant.bytes(), side, constant.data());
    });
    invocations_.emplace_back(std::make_shared<runtime::Executable>(
        runtime::Executable{plain_->signature, constants, {plain_->code.plan, run_on_copies}}));
  }
}

std::optional<Tensors> GuardedModel::run(const Tensors& inputs, Side side) {
  const runtime::Signature& signature = plain_->signature;
  runtime::TensorCall& invocation = invocations_[static_cast<size_t>(side)];
  const auto given =
      transformed(signature.inputs, [&](const std::string& name) { return &inputs.at(name); });
  if (invocation.bind(given, threads_)) return std::nullopt;
  Tensors outputs;
  running = {plain_.get(), side};
  invocation.run(transformed(signature.results,
                             [&](const runtime::Result& result) { return &outputs[result.name]; }));
  return outputs;
}

void separate_slots(frontend::Lowered& lowered) {
  lang::Module& module = lowered.module;
  for (lang::Call& call : module.calls) {
    for (lang::Place& place : call.buffers) {
      if (place.kind == lang::Place::Kind::workspace)
        place = {lang::Place::Kind::output, module.output_shapes.size() + place.number};
    }
    for (lang::Reserve& room : call.reserves) {
      if (room.place.kind == lang::Place::Kind::block)
        room.place = {lang::Place::Kind::output, request_for(room)};
    }
  }
  for (const std::vector<Index>& tenants : std::exchange(module.slots, {})) {
    Index bytes;
    for (const Index& tenant : tenants) bytes = max(bytes, tenant);
    module.output_shapes.push_back({lang::ceil_div(bytes, size_of(DType::i64))});
    lowered.signature.results.push_back(
        {fmt::format("slot {}", module.output_shapes.size()), DType::i64, 1});
  }
}

}  // namespace cinter::test
