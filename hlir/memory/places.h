// Where each buffer lives.
#pragma once

#include <set>

#include "lang/loops/module.h"
#include "runtime/tensor/arena.h"

namespace cinter::hlir {

using lang::Buffer;
using BufferKey = std::shared_ptr<const lang::BufferNode>;

class Places {
 public:
  void place(const Buffer& buffer, lang::Place where);
  void place(const Buffer& buffer, Tensor constant);
  /// Lets `buffer` take over the memory of `owner`, and so its contents.
  void share(const Buffer& buffer, const Buffer& owner);
  /// The same for a buffer that may be larger, so that their memory is a block.
  void regrow(const Buffer& buffer, const Buffer& owner);
  /// Puts it in a block whatever its size.
  void place_in_block(const Buffer& buffer);
  /// For a buffer that another body reads or writes.
  void pin(const Buffer& buffer) { pinned_.insert(buffer.node()); }
  bool are_shared(const Buffer& a, const Buffer& b) const { return owner_of(a) == owner_of(b); }
  /// Whether it is an input, an output, a constant or pinned.
  bool is_placed(const Buffer& buffer) const;
  const Tensor* constant_in(const Buffer& buffer) const;

  /// Fills in the module's constants, slots and blocks, and the places of each call's `arguments`.
  /// A buffer that has none yet gets a slot of the workspace from its first use to its last, or a
  /// block if its size is computed. The module must have its output shapes.
  void assign(const std::vector<std::vector<Buffer>>& arguments, lang::Module& module);

  /// For packed weights.
  runtime::Arena arena;

 private:
  BufferKey owner_of(const Buffer& buffer) const;

  std::map<BufferKey, lang::Place> places_;
  std::map<BufferKey, Tensor> constants_;
  std::map<BufferKey, BufferKey> owners_;
  std::set<BufferKey> pinned_, in_blocks_, regrown_;
};

}  // namespace cinter::hlir
