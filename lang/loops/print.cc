// Expressions and loops as text.
#include <array>
#include <utility>

#include "lang/loops/loop_ir.h"

namespace cinter::lang {
namespace {

std::string_view infix_of(ScalarOp op) {
  switch (op) {
    case ScalarOp::add: return "+";
    case ScalarOp::sub: return "-";
    case ScalarOp::mul: return "*";
    case ScalarOp::div: return "/";
    case ScalarOp::eq: return "==";
    case ScalarOp::ne: return "!=";
    case ScalarOp::lt: return "<";
    case ScalarOp::le: return "<=";
    default: return "";
  }
}

std::string_view name_of(LoopKind kind) {
  constexpr std::array kNames = {"for", "parallel for", "unrolled for", "tiers", "lanes"};
  return kNames.at(static_cast<size_t>(kind));
}

bool divides(const std::vector<Index>& indices) {
  return any_atom(indices, [](const Atom& atom) { return atom->kind == AtomNode::Kind::quotient; });
}

class Printer {
 public:
  std::string index(const Index& value) {
    return print(value, [&](const Atom& atom) {
      return atom->data ? std::optional(expr(Expr(atom->data))) : std::nullopt;
    });
  }

  std::string expr(const Expr& value) {
    if (const auto found = named_.find(value.node()); found != named_.end()) return found->second;
    return std::visit([&](const auto& what) { return node(what, value); }, value.node()->what);
  }

  void stores(const std::vector<Store>& all) {
    named_.clear();
    std::unordered_map<const ExprNode*, int> uses;
    const auto values = transformed(all, [](const Store& store) { return store.value; });
    for (const Expr& value : values) ++uses[value.node().get()];
    for_each_node(values, [&](const Expr& parent, std::span<const Axis>) {
      for (const Expr& operand : operands_of(parent)) ++uses[operand.node().get()];
    });
    for (const Expr& value : values) name_shared(value, uses);
    for (const Store& store : all)
      line(element(store.buffer, store.indices) + " = " + expr(store.value));
  }

  void prefetches(const std::vector<Load>& all) {
    for (const Load& each : all) line("prefetch " + element(each.buffer, each.indices));
  }

  void block(const Block& statements) {
    ++depth_;
    for (const Statement& each : statements) {
      std::visit([&](const auto& what) { statement(what); }, each.what);
    }
    --depth_;
  }

  void line(std::string_view content) {
    text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, content);
  }
  const std::string& text() const { return text_; }

 private:
  /// Gives a line of its own to each node that is used twice, and so keeps the text linear.
  void name_shared(const Expr& value, std::unordered_map<const ExprNode*, int>& uses) {
    const int count = std::exchange(uses[value.node().get()], 0);
    if (count == 0 || operands_of(value).empty()) return;
    for (const Expr& operand : operands_of(value)) name_shared(operand, uses);
    if (count == 1 && as<Reduction>(value) == nullptr) return;
    const std::string name = fmt::format("%{}", named_.size());
    line(name + " = " + expr(value));
    named_.emplace(value.node(), name);
  }

  std::string element(const Buffer& buffer, const std::vector<Index>& indices) {
    // A loop over merged dims divides in its subscripts, but the generated code does not.
    if (const Index address = address_of(buffer, indices);
        divides(indices) && !divides({address})) {
      return fmt::format("{}.flat[{}]", buffer.name(), index(address));
    }
    return fmt::format("{}[{}]", buffer.name(),
                       join(transformed(indices, [&](const Index& i) { return index(i); })));
  }

  std::string range(const Axis& axis) { return index(axis) + " < " + index(axis.extent()); }

  static std::string node(const Scalar& value, const Expr&) { return fmt::format("{}", value); }
  std::string node(const Index& value, const Expr&) {
    return atom_of(value) ? index(value) : "(" + index(value) + ")";
  }
  std::string node(const Load& load, const Expr&) { return element(load.buffer, load.indices); }

  std::string node(ScalarOp op, const Expr& value) {
    const auto operands = transformed(operands_of(value), [&](const Expr& x) { return expr(x); });
    if (!infix_of(op).empty())
      return fmt::format("({} {} {})", operands[0], infix_of(op), operands[1]);
    if (op >= ScalarOp::cast)
      return fmt::format("{}<{}>({})", name_of(op), value.dtype(), operands[0]);
    return fmt::format("{}({})", name_of(op), join(operands));
  }

  std::string node(const Reduction& reduction, const Expr& value) {
    const auto ranges = transformed(reduction.axes, [&](const Axis& axis) { return range(axis); });
    return fmt::format("{}({}: {})", name_of(reduction.combine), join(ranges),
                       expr(operands_of(value)[0]));
  }

  std::string node(const Check& bounds, const Expr& value) {
    return fmt::format("check({}, {}, {})", expr(operands_of(value)[0]), index(bounds.low),
                       index(bounds.high));
  }

  void statement(const For& loop) {
    const std::string step = loop.step == 1 ? "" : fmt::format(" step {}", loop.step);
    line(fmt::format("{} {} in [{}, {}){}:", name_of(loop.kind), loop.variable, loop.begin,
                     loop.end, step));
    for (const Let& let : loop.lets) line(fmt::format("  {} = {}", let.symbol, let.value));
    block(loop.body);
  }

  void statement(const If& branch) {
    line(fmt::format("if {}:", branch.condition));
    block(branch.then);
    if (branch.otherwise.empty()) return;
    line("else:");
    block(branch.otherwise);
  }

  void statement(const Tile& tile) {
    std::vector<std::string> parts;
    if (tile.tiers) {
      parts.push_back(fmt::format("{} tiers of {} from {}", tile.tiers->most, tile.tiers->variable,
                                  tile.tiers->first));
    }
    if (tile.lanes) {
      parts.push_back(fmt::format("{} lanes of {} from {}", tile.lanes->count, tile.lanes->variable,
                                  tile.lanes->first));
    }
    if (tile.tiers && !tile.tiers->count.constant())
      parts.push_back(fmt::format("cut to {} tiers", tile.tiers->count));
    if (tile.vector_reductions) parts.emplace_back("reductions in lanes");
    if (parts.empty()) return stores(tile.stores);
    line(fmt::format("tile {}:", join(parts)));
    ++depth_;
    prefetches(tile.prefetches);
    stores(tile.stores);
    --depth_;
  }

  std::unordered_map<std::shared_ptr<const ExprNode>, std::string> named_;
  std::string text_;
  int depth_ = 0;
};

}  // namespace

std::string Expr::str() const { return Printer().expr(*this); }

std::string LoopKernel::str() const {
  Printer printer;
  auto all = transformed(parameters.buffers, [](const Buffer& buffer) {
    return fmt::format("{}: {}[{}]", buffer.name(), buffer.dtype(), join(buffer.shape()));
  });
  for (const Index& size : parameters.sizes) all.push_back(size.str());
  printer.line(fmt::format("kernel {}({}):", name, join(all)));
  printer.block(body);
  return printer.text();
}

}  // namespace cinter::lang
