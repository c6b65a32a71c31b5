// Where each buffer lives.
#pragma once

#include "lang/loops/module.h"

namespace cinter::hlir {

using lang::Buffer;
using BufferKey = std::shared_ptr<const lang::BufferNode>;

class Places {
 public:
  void place(const Buffer& buffer, lang::Place where);
  void place(const Buffer& buffer, Tensor constant);
  /// Lets `buffer` take over the memory of `owner`, and so its contents.
  void share(const Buffer& buffer, const Buffer& owner);
  /// Whether it is an input, an output or a constant.
  bool is_placed(const Buffer& buffer) const;
  const Tensor* constant_in(const Buffer& buffer) const;

  /// Fills in the module's constants, its slots, and the places of each call's `arguments`. A
  /// buffer that has none yet gets a slot of the workspace, from its first use to its last.
  void assign(const std::vector<std::vector<Buffer>>& arguments, lang::Module& module);

 private:
  BufferKey owner_of(const Buffer& buffer) const;

  std::map<BufferKey, lang::Place> places_;
  std::map<BufferKey, Tensor> constants_;
  std::map<BufferKey, BufferKey> owners_;
};

}  // namespace cinter::hlir
