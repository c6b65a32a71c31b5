#include "hlir/lowering/regions.h"

namespace cinter::hlir {
namespace {

using lang::Control;

class RegionLowering {
 public:
  RegionLowering(const RegionCall& call, const std::string& label, ModuleBuilder& module,
                 const BodyLowering& lower_body)
      : call_(call), label_(label), module_(module), lower_body_(lower_body) {}

  /// Both bodies write each result to the same block.
  void lower(const Branch& branch) {
    std::vector<Buffer> blocks;
    for (const Buffer& result : call_.results) {
      places_.place_in_block(blocks.emplace_back(lang::make_buffer("either", result.dtype(), {0})));
      places_.share(result, blocks.back());
    }
    for (const size_t side : {0, 1}) {
      add(side == 0 ? Control::branch : Control::otherwise, {branch.condition});
      const Graph& body = *branch.bodies[side];
      const std::vector<Buffer> outputs = lower_body_(body, parameters_of(body), 0);
      Indices sizes, values;
      for (size_t n = 0; n < outputs.size(); ++n) {
        places_.regrow(outputs[n], blocks[n]);
        for (int d = 0; d < body.outputs[n].value.rank(); ++d) {
          if (!contains(branch.defines, branch.results[n].shape[d])) continue;
          sizes.push_back(branch.results[n].shape[d]);
          values.push_back(body.outputs[n].value.dim(d));
        }
      }
      if (!sizes.empty()) add(lang::SetSizes{sizes}, values);
    }
    add(Control::end, {}, blocks);
  }

  /// Each state has a block that an iteration reads, and trades it for the one that it wrote.
  void lower(const Loop& loop) {
    const Graph& body = *loop.bodies[0];
    const std::vector<Buffer>& states = call_.operands;
    for (size_t n = 0; n < call_.results.size(); ++n) {
      places_.place_in_block(states[n]);
      places_.share(call_.results[n], states[n]);
    }
    Indices sizes = transformed(loop.carried, std::mem_fn(&Loop::Carried::size));
    add(lang::SetSizes{sizes}, transformed(loop.carried, std::mem_fn(&Loop::Carried::first)));
    add(Control::loop, {loop.enters});
    add(lang::SetSizes{{loop.counter}}, {sizes[0]});
    const std::vector<Buffer> next = lower_body_(body, parameters_of(body), call_.results.size());
    for (size_t n = 0; n < next.size(); ++n) {
      if (places_.are_shared(next[n], states[n])) continue;
      places_.place_in_block(next[n]);
      add(lang::SwapBlocks{}, {}, {states[n], next[n]});
    }
    Indices values = transformed(loop.carried, std::mem_fn(&Loop::Carried::next));
    sizes.push_back(lang::computed_size("repeats"));
    values.push_back(max(loop.repeats, 0));
    add(lang::SetSizes{sizes}, values);
    add(Control::end, {sizes.back()}, call_.operands);
  }

 private:
  void add(decltype(lang::Call::what) what, Indices integers, std::vector<Buffer> buffers = {}) {
    module_.add_call({std::move(what), {}, std::move(integers), 0, label_}, std::move(buffers));
  }

  /// The operands' memory, under the types that the body knows them by.
  std::vector<Buffer> parameters_of(const Graph& body) {
    std::vector<Buffer> buffers;
    for (const Value& x : body.inputs) {
      const size_t n = buffers.size();
      buffers.push_back(
          lang::make_buffer(fmt::format("{}{}", as<Input>(x)->name, n), x.dtype(), x.shape()));
      places_.share(buffers[n], call_.operands[n]);
      places_.pin(buffers[n]);
    }
    return buffers;
  }

  const RegionCall& call_;
  const std::string& label_;
  ModuleBuilder& module_;
  Places& places_ = module_.places;
  const BodyLowering& lower_body_;
};

}  // namespace

void lower_region(const RegionCall& call, const std::string& label, ModuleBuilder& module,
                  const BodyLowering& lower_body) {
  RegionLowering lowering(call, label, module, lower_body);
  if (const auto* branch = std::get_if<Branch>(&call.node->op)) return lowering.lower(*branch);
  lowering.lower(std::get<Loop>(call.node->op));
}

}  // namespace cinter::hlir
