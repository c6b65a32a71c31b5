// Where many streams keep their states. A run leaves those of its streams side by side, which is
// how the next run wants them, so streams that advance together are never copied.
#pragma once

#include "cinter/tensor.h"

namespace cinter::frontend {

/// One stream's tensor, as an entry of a stack that others may share.
struct Entry {
  std::shared_ptr<const Tensor> stack;
  int64_t number = 0;

  /// Holds a copy.
  static Entry of(const Tensor& tensor);
  Tensor view() const;
  std::span<const int64_t> shape() const { return std::span(stack->shape()).subspan(1); }
  bool operator==(const Entry&) const = default;
};

/// Entries of one type as one stack: a view if they already lie in order, or else a copy in `room`.
Tensor stack_of(std::span<const Entry> entries, Tensor& room);

/// One input of all streams.
class StreamStates {
 public:
  explicit StreamStates(const Tensor& initial) : initial_(Entry::of(initial)) {}

  const Entry& initial() const { return initial_; }
  const Entry& operator[](int64_t stream) const { return entries_[stream]; }
  void resize(int64_t count) { entries_.resize(count, initial_); }
  void set(int64_t stream, Entry entry) { entries_[stream] = std::move(entry); }

  /// Memory that no stream is in, for the next states of some.
  std::shared_ptr<Tensor> spare();

  /// Between runs. It moves paused streams out of stacks that most others have left, and frees what
  /// runs no longer need, so that memory stays a small multiple of the states.
  void tidy();

 private:
  Entry initial_;
  std::vector<Entry> entries_;
  std::vector<std::shared_ptr<Tensor>> stacks_;
};

}  // namespace cinter::frontend
