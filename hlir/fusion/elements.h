// From values to the tensor expressions that compute them.
#pragma once

#include "hlir/graph/graph.h"
#include "hlir/memory/places.h"
#include "hlir/scheduling/measures.h"

namespace cinter::hlir {

class Elements {
 public:
  using Reader = std::function<Expr(const Indices&)>;

  explicit Elements(Places& places) : places_(places) {}

  /// From now on, `x` is read and no longer computed.
  void provide(const Value& x, Reader reader);
  void provide(const Value& x, const Buffer& buffer);

  /// The buffer of a constant, or of a value that was provided in one.
  const Buffer& buffer_of(const Value& x);

  Expr at(const Value& x, const Indices& indices);

  /// The stages that fill `target` with `x`: one, or one for each part of a scatter or of a
  /// concat that is not joint. Each has a loop for every dim of its part.
  std::vector<Stage> stages(const Value& x, const Buffer& target);
  Stage copy(const Value& x, const Buffer& target);

  /// The model's nodes that have been computed since the last call, for people.
  std::string take_label();
  void note_origin(const Value& x);

 private:
  Expr compute(const Value& x, const Indices& indices);
  Stage write(const Value& source, const Buffer& target,
              const std::function<Indices(const Indices&)>& position);

  Places& places_;
  std::unordered_map<Value, Reader> readers_;
  std::unordered_map<Value, Buffer> buffers_;
  std::unordered_map<Value, std::vector<std::pair<Indices, Expr>>> computed_;
  std::vector<std::shared_ptr<const Origin>> origins_;
};

/// A short name for the buffer of `x`.
std::string buffer_name(const Value& x, size_t number);

}  // namespace cinter::hlir
