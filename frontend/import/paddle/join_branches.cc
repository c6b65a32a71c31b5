#include "frontend/import/paddle/blocks.h"

namespace cinter::paddle {
namespace {

using formats::PaddleBlock;
using formats::PaddleOp;

/// The variables in a slot, if there are `count`.
const std::string* variables_in(const PaddleOp::Slots& slots, const char* slot, size_t count = 1) {
  const auto found = slots.find(slot);
  return found != slots.end() && found->second.size() == count ? found->second.data() : nullptr;
}

bool overlap(const Names& few, const Names& many) {
  return std::ranges::any_of(few, [&](const std::string& name) { return many.contains(name); });
}

/// Holds a branch back while the ops after it either join it or can go before it.
class Joiner {
 public:
  PaddleBlock join(PaddleBlock block) && {
    for (PaddleOp& op : block) {
      for (PaddleBlock& inner : op.blocks) join_branches(inner);
      Names reads, writes;
      collect(op, &PaddleOp::inputs, reads);
      collect(op, &PaddleOp::outputs, writes);
      const int64_t tested = tested_by(op);
      note_truths(op, writes);
      if (open_ && std::abs(tested) == std::abs(open_->tested)) {
        absorb(std::move(op), tested != open_->tested);
        open_->reads.merge(reads);
        open_->writes.merge(writes);
        continue;
      }
      if (open_ && (!op.blocks.empty() || overlap(reads, open_->writes) ||
                    overlap(writes, open_->writes) || overlap(writes, open_->reads))) {
        close();
      }
      if (tested != 0 && !op.blocks.empty()) {
        open_ = {std::move(op), tested, std::move(reads), std::move(writes)};
      } else {
        done_.push_back(std::move(op));
      }
    }
    close();
    return std::move(done_);
  }

 private:
  struct Open {
    PaddleOp op;
    int64_t tested;
    Names reads, writes;
  };

  /// Variables of the same truth have one number, and those of the opposite its negative.
  int64_t truth_of(const std::string& name) {
    int64_t& number = truths_[name];
    if (number == 0) number = ++numbers_;
    return number;
  }

  void note_truths(const PaddleOp& op, const Names& writes) {
    const std::string *from = variables_in(op.inputs, "X"), *to = variables_in(op.outputs, "Out");
    const bool casts_boolean = op.type == "cast" && op.attributes.integer("in_dtype", -1) == 0;
    const bool follows = from != nullptr && to != nullptr;
    const int64_t sign = casts_boolean ? 1 : op.type == "logical_not" ? -1 : 0;
    const int64_t truth = follows && sign != 0 ? sign * truth_of(*from) : 0;
    for (const std::string& name : writes) truths_.erase(name);
    if (truth != 0) truths_[*to] = truth;
  }

  /// 0 for an op that is no part of a branch.
  int64_t tested_by(const PaddleOp& op) {
    const std::string* condition = nullptr;
    if (op.type == "conditional_block" && op.inputs.size() == 1 &&
        op.attributes.flag("is_scalar_condition")) {
      condition = variables_in(op.inputs, "Cond");
    } else if (op.type == "select_input" && op.inputs.size() == 2 &&
               variables_in(op.inputs, "X", 2) != nullptr &&
               variables_in(op.outputs, "Out") != nullptr) {
      condition = variables_in(op.inputs, "Mask");
    }
    return condition != nullptr ? truth_of(*condition) : 0;
  }

  void absorb(PaddleOp op, bool is_opposite) {
    if (op.blocks.empty()) {
      const std::string *from = variables_in(op.inputs, "X", 2), &to = op.outputs["Out"][0];
      op.blocks = {{formats::assignment(from[1], to)}, {formats::assignment(from[0], to)}};
    }
    if (is_opposite) std::swap(op.blocks[0], op.blocks[1]);
    for (const size_t side : {0, 1})
      std::ranges::move(op.blocks[side], std::back_inserter(open_->op.blocks[side]));
    // An attribute that nothing knows must still be refused.
    for (const auto& [name, value] : op.attributes.all()) open_->op.attributes.set(name, value);
  }

  void close() {
    if (open_) done_.push_back(std::move(open_->op));
    open_.reset();
  }

  PaddleBlock done_;
  std::optional<Open> open_;
  std::map<std::string, int64_t> truths_;
  int64_t numbers_ = 0;
};

}  // namespace

void join_branches(PaddleBlock& block) { block = Joiner().join(std::move(block)); }

}  // namespace cinter::paddle
