// Expressions and loops as text.
#include <array>
#include <unordered_map>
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

bool divides(const Index& index) {
  bool found = false;
  for_each_atom(index,
                [&](const Atom& atom) { found = found || atom->kind == AtomNode::Kind::quotient; });
  return found;
}

class Printer {
 public:
  Printer() = default;
  /// Prints what the generated code depends on, and no names.
  explicit Printer(const Parameters& parameters) : anonymous_(&parameters) {
    for (const Index& size : parameters.sizes) line(index(size) + limit_of(atom_of(size)));
  }

  std::string index(const Index& value) {
    const auto name = [&](const Atom& atom) -> std::optional<std::string> {
      if (atom->data) return expr(Expr(atom->data)) + limit_of(atom);
      if (anonymous_ == nullptr) return std::nullopt;
      if (atom->kind != AtomNode::Kind::symbol) {
        return fmt::format("op{}({}, {})", static_cast<int>(atom->kind), index(atom->a),
                           index(atom->b));
      }
      return fmt::format("v{}", symbols_.emplace(atom->id, symbols_.size()).first->second);
    };
    if (anonymous_ == nullptr) return print(value, name);
    // Terms that read memory are ordered by hashes of names, which must not show here.
    auto terms =
        transformed(terms_of(value), [&](const Term& term) { return print(index_of(term), name); });
    std::ranges::sort(terms);
    return fmt::format("{} + {}", join(terms, " + "), offset_of(value));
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
    for (const Store& store : all) {
      line(element(store.buffer, store.indices) + " = " + expr(store.value));
    }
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

  void stage(const Stage& value) {
    for (const Loop& loop : value.loops)
      line(fmt::format("{} {}", name_of(loop.kind), range(loop.axis)));
    for (const Index& guard : value.guards) line("if " + index(guard));
    for (const Index& position : value.order) line("order " + index(position));
    line(fmt::format("{} {}", value.combine ? name_of(*value.combine) : "set",
                     value.vector_reductions));
    prefetches(value.prefetches);
    stores(value.stores);
  }

  void line(std::string_view content) {
    text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, content);
  }
  const std::string& text() const { return text_; }

 private:
  /// The loops are simplified with it, so they serve no size or subscript with another.
  std::string limit_of(const Atom& atom) {
    return anonymous_ != nullptr && atom->limit ? fmt::format(" below ({})", index(*atom->limit))
                                                : "";
  }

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
    if (anonymous_ == nullptr) {
      // A loop over merged dims divides in its subscripts, but the generated code does not.
      if (const Index address = address_of(buffer, indices);
          std::ranges::any_of(indices, divides) && !divides(address)) {
        return fmt::format("{}.flat[{}]", buffer.name(), index(address));
      }
      return fmt::format("{}[{}]", buffer.name(),
                         join(transformed(indices, [&](const Index& i) { return index(i); })));
    }
    const auto number =
        std::ranges::find(anonymous_->buffers, buffer) - anonymous_->buffers.begin();
    return fmt::format("{}{}#{}[{}]", buffer.dtype(), buffer.node()->padded ? "+" : "", number,
                       index(address_of(buffer, indices)));
  }

  std::string range(const Axis& axis) { return index(axis) + " < " + index(axis.extent()); }

  std::string node(const Scalar& value, const Expr&) const {
    return anonymous_ == nullptr ? fmt::format("{}", value)
                                 : fmt::format("{}:{}", value, value.dtype());
  }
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
    return fmt::format("check({}, {}, {}{})", expr(operands_of(value)[0]), index(bounds.low),
                       index(bounds.high), anonymous_ == nullptr ? "" : ", " + bounds.message);
  }

  void statement(const For& loop) {
    const std::string step = loop.step == 1 ? "" : fmt::format(" step {}", loop.step);
    line(fmt::format("{} {} in [{}, {}){}:", name_of(loop.kind), loop.variable, loop.begin,
                     loop.end, step));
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
      parts.push_back(fmt::format("{} tiers of {} from {}", tile.tiers->count, tile.tiers->variable,
                                  tile.tiers->first));
    }
    if (tile.lanes) {
      parts.push_back(fmt::format("{} lanes of {} from {}", tile.lanes->count, tile.lanes->variable,
                                  tile.lanes->first));
    }
    if (tile.vector_reductions) parts.emplace_back("reductions in lanes");
    if (parts.empty()) return stores(tile.stores);
    line(fmt::format("tile {}:", join(parts)));
    ++depth_;
    prefetches(tile.prefetches);
    stores(tile.stores);
    --depth_;
  }

  const Parameters* anonymous_ = nullptr;
  std::unordered_map<SymbolId, size_t> symbols_;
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

std::string fingerprint(const PreparedNest& nest) {
  Printer printer(nest.parameters);
  printer.line(std::to_string(nest.parameters.buffers.size()));
  for (const Stage& stage : nest.stages) printer.stage(stage);
  return printer.text();
}

}  // namespace cinter::lang
