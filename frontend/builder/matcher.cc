// What a user's pattern sees of a graph, and how its replacement gets in.
#include "frontend/builder/state.h"
#include "frontend/compile/passes.h"
#include "hlir/passes/simplify.h"
#include "hlir/reference/interpreter.h"

namespace cinter {

class GraphMatcher final : public Matcher {
 public:
  GraphMatcher(Value root, const Uses& uses) : root_(std::move(root)), uses_(uses) {}

  std::optional<Values> match(const Value& x, const std::string& op) const override {
    if (!x) return std::nullopt;
    const std::string text = describe(x.node()->op);
    const bool is_it = text == op || (as<Named>(x) == nullptr && text.starts_with(op + " "));
    return is_it ? std::optional(x.node()->operands) : std::nullopt;
  }

  bool has_one_reader(const Value& x) const override { return uses_.is_single(x); }

  std::optional<Tensor> constant(const Value& x) const override {
    if (!x || !is_constant(x) || !constant_shape(x.shape())) return std::nullopt;
    return interpret({{}, {{"x", x}}}, {}).at("x").clone();
  }

  std::optional<Scalar> number(const Value& x) const override {
    return x ? uniform_value(x) : std::nullopt;
  }

  bool does_the_same(const Value& x, const Value& example) const override {
    if (!x || !example) return false;
    std::unordered_map<Value, Value> stand_ins;
    for (const Value& each : x.node()->operands) {
      if (each) stand_ins.emplace(each, make(Input{"", type_of(each)}, {}));
    }
    const Values both = replace({x, example}, std::move(stand_ins));
    const Values shared =
        share_common_subexpressions(expand_named({{}, {{"", both[0]}, {"", both[1]}}}))
            .output_values();
    return shared[0] == shared[1];
  }

  NetBuilder& builder() override {
    if (!builder_) {
      builder_.emplace().state_->trace = Trace::current();
      if (const auto& origin = root_.node()->origin) builder_->state_->node_name = origin->name;
    }
    return *builder_;
  }

  /// Checks a replacement, and keeps what building it has assumed about the sizes.
  void accept(const Value& replacement) {
    if (!replacement) throw ShapeError("the replacement has no value");
    if (type_of(replacement) != type_of(root_))
      fail<ShapeError>("it replaces {} by {}", root_, replacement);
    if (!builder_) return;
    Trace &before = Trace::current(), &after = builder_->state_->trace;
    if (after.inputs().size() != before.inputs().size() ||
        after.levels().back().effects.size() != before.levels().back().effects.size()) {
      throw UnsupportedError("the replacement adds an input, or a size that data decides");
    }
    before = std::move(after);
  }

 private:
  Value root_;
  const Uses& uses_;
  std::optional<NetBuilder> builder_;
};

hlir::PatternPass frontend::adapted(const CustomPass& pass) {
  const std::string title = fmt::format("{} (version {})", pass.name, pass.version);
  const auto pattern = [title, own = pass.pattern](const Value& root, const Uses& uses) -> Rewrite {
    if (as<Input>(root) != nullptr) return NoMatch{};
    try {
      GraphMatcher matcher(root, uses);
      Rewrite outcome = own(root, matcher);
      if (const auto* replacement = std::get_if<Value>(&outcome)) matcher.accept(*replacement);
      if (auto* declined = std::get_if<Declined>(&outcome); declined && declined->reason.empty())
        declined->reason = "it gave no reason";
      return outcome;
    } catch (const Error&) {
      rethrow_in(located(title));
    }
  };
  return {title, pattern, pass.understands, {pass.name}};
}

}  // namespace cinter
