// One pass links each read to the write that it sees, so loops need no search for a fixed point.
#include <unordered_map>
#include <utility>

#include "frontend/formats/limits.h"
#include "frontend/import/paddle/blocks.h"

namespace cinter::paddle {
namespace {

using formats::PaddleBlock;
using formats::PaddleOp;

class Pruner {
 public:
  void prune(PaddleBlock& block, const std::vector<std::string>& outputs) && {
    link(block);
    std::vector<size_t> pending;
    for (const std::string& name : outputs) pending.push_back(latest_[name]);
    while (!pending.empty()) {
      Write& write = writes_[pending.back()];
      pending.pop_back();
      if (std::exchange(write.is_needed, true)) continue;
      append(pending, write.sources);
      if (write.carrier != nullptr) write.carrier->outputs["Out"].push_back(write.variable);
    }
    sweep(block);
  }

 private:
  /// An op, or the meeting of a variable's values in a loop or after a branch.
  struct Write {
    std::vector<size_t> sources = {};
    PaddleOp* carrier = nullptr;
    std::string variable = {};
    bool is_needed = false;
  };

  size_t add(Write write) {
    writes_.push_back(std::move(write));
    return writes_.size() - 1;
  }

  void link_inputs(const PaddleOp& op) {
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) writes_[own_.at(&op)].sources.push_back(latest_[name]);
    }
  }

  void link(PaddleBlock& block) {
    for (PaddleOp& op : block) {
      const size_t own = own_[&op] = add({});
      link_inputs(op);
      if (!op.blocks.empty()) link_blocks(op);
      for (const auto& [slot, names] : op.outputs) {
        for (const std::string& name : names) latest_[name] = own;
      }
    }
  }

  void link_blocks(PaddleOp& op) {
    const bool repeats = op.type == "while";
    Names written;
    collect(op, &PaddleOp::outputs, written);
    formats::require_few_nodes(meetings_ += std::ssize(written));
    struct Meeting {
      size_t &latest, before, own;
    };
    std::vector<Meeting> meetings;
    for (const std::string& name : written) {
      Write write{{own_.at(&op)}, &op, name};
      size_t& latest = latest_[name];
      if (repeats) write.sources.push_back(latest);
      meetings.push_back({latest, latest, add(std::move(write))});
    }
    for (PaddleBlock& block : op.blocks) {
      for (const Meeting& each : meetings) each.latest = repeats ? each.own : each.before;
      link(block);
      for (const Meeting& each : meetings) writes_[each.own].sources.push_back(each.latest);
      if (repeats) link_inputs(op);
    }
    for (const Meeting& each : meetings) each.latest = each.own;
  }

  void sweep(PaddleBlock& block) const {
    PaddleBlock kept;
    for (PaddleOp& op : block) {
      if (!writes_[own_.at(&op)].is_needed) continue;
      for (PaddleBlock& inner : op.blocks) sweep(inner);
      kept.push_back(std::move(op));
    }
    block = std::move(kept);
  }

  /// The first stands for all that is there at the start.
  std::vector<Write> writes_ = {Write{}};
  std::unordered_map<std::string, size_t> latest_;
  std::unordered_map<const PaddleOp*, size_t> own_;
  int64_t meetings_ = 0;
};

}  // namespace

void collect(const PaddleOp& op, PaddleOp::Slots PaddleOp::* slots, Names& names) {
  for (const auto& [slot, variables] : op.*slots) names.insert(variables.begin(), variables.end());
  for (const PaddleBlock& block : op.blocks) {
    for (const PaddleOp& inner : block) collect(inner, slots, names);
  }
}

void prune(PaddleBlock& block, const std::vector<std::string>& outputs) {
  Pruner().prune(block, outputs);
}

}  // namespace cinter::paddle
