#include "frontend/run/stream_states.h"

#include <unordered_set>
#include <utility>

#include "hlir/tracing/stacking.h"
#include "runtime/tensor/memory.h"

namespace cinter::frontend {
namespace {

bool is_free(const std::shared_ptr<Tensor>& stack) { return stack.use_count() == 1; }

}  // namespace

Entry Entry::of(const Tensor& tensor) {
  return {std::make_shared<Tensor>(hlir::as_stack(tensor.clone()))};
}

Tensor Entry::view() const { return hlir::entry_of(*stack, number); }

Tensor stack_of(std::span<const Entry> entries, Tensor& room) {
  const auto is_gap = [](const Entry& a, const Entry& b) {
    return a.stack != b.stack || a.number + 1 != b.number;
  };
  const Entry& first = entries[0];
  if (std::ranges::adjacent_find(entries, is_gap) == entries.end())
    return hlir::entries_of(*first.stack, first.number, std::ssize(entries));
  std::vector<int64_t> shape = first.stack->shape();
  const size_t bytes = first.stack->bytes() / std::exchange(shape[0], std::ssize(entries));
  room.resize(first.stack->dtype(), shape);
  auto* next = static_cast<char*>(room.data());
  for (const auto& [stack, number] : entries)
    next += runtime::bytes_of(*stack).copy(next, bytes, number * bytes);
  return hlir::entries_of(room, 0, shape[0]);
}

std::shared_ptr<Tensor> StreamStates::spare() {
  const auto found = std::ranges::find_if(stacks_, is_free);
  return found != stacks_.end() ? *found : stacks_.emplace_back(std::make_shared<Tensor>());
}

void StreamStates::tidy() {
  std::unordered_set<const Tensor*> deserted;
  for (const auto& stack : stacks_) {
    const int64_t members = stack.use_count() - 1;
    if (members > 0 && 2 * members < stack->shape()[0]) deserted.insert(stack.get());
  }
  for (size_t n = 0; !deserted.empty() && n < entries_.size(); ++n) {
    if (deserted.contains(entries_[n].stack.get())) entries_[n] = Entry::of(entries_[n].view());
  }
  auto surplus = 2 * std::ranges::count_if(stacks_, is_free) - std::ssize(stacks_) - 1;
  std::erase_if(stacks_, [&](const auto& stack) { return is_free(stack) && surplus-- > 0; });
}

}  // namespace cinter::frontend
