// The pattern passes, and how to add one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cinter/tensor.h"
#include "cinter/value.h"

namespace cinter {

class NetBuilder;

/// The built-in passes that `Options::passes` may name, in the order in which they run.
std::vector<std::string> pass_names();

/// Whether the pass understands its ops at the versions that this build implements. False for an
/// unknown name.
bool is_compatible(const std::string& pass);

struct NoMatch {};
/// The form matched, but a condition did not hold. `explain` shows the reason.
struct Declined {
  std::string reason;
};
/// What a pattern says about a value. A replacement must have its dtype and shape.
using Rewrite = std::variant<NoMatch, Declined, Value>;

/// What a pattern may ask about the graph, which `explain` shows at the stage "graph".
class Matcher {
 public:
  virtual ~Matcher() = default;

  /// The operands of the node of `x`, if the first word for it there is `op`.
  virtual std::optional<Values> match(const Value& x, const std::string& op) const = 0;
  /// Whether `x` is one operand or output and no more, so that a replacement removes it.
  virtual bool has_one_reader(const Value& x) const = 0;
  /// A copy of its elements, if it is a constant or a view of one.
  virtual std::optional<Tensor> constant(const Value& x) const = 0;
  /// The one value of all its elements, if it is a number that is broadcast.
  virtual std::optional<Scalar> number(const Value& x) const = 0;
  /// Whether `x` does the same to its operands as `example`, which the builder has made of those.
  /// That is how to test attributes, such as the slope of a `leaky_relu`.
  virtual bool does_the_same(const Value& x, const Value& example) const = 0;

  /// For the replacement, which may add no input and no size that data decides.
  virtual NetBuilder& builder() = 0;
};

/// A pattern pass of your own, for `Options::custom_passes`.
struct CustomPass {
  std::string name;
  /// The cache knows a pass by its name and this, so raise it with every change to the pattern.
  int version;
  /// Sees each value once, after its operands. It runs whenever a variant is compiled, on the
  /// thread that needs that variant.
  std::function<Rewrite(const Value& root, Matcher& graph)> pattern;
  /// The newest version of each of Paddle's ops that it knows. It leaves a newer model alone.
  std::map<std::string, int> understands = {};
};

}  // namespace cinter
