#include "hlir/ops/custom.h"

#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"

namespace cinter::hlir {
namespace {

using lang::Atom, lang::Axis, lang::Buffer, lang::Expr;
using Axes = std::vector<Axis>;

/// An expression's value at each point of the axes that it depends on.
struct Table {
  Value values;
  Axes axes;

  /// The same with a dim for each of `all`, which include its own.
  Value over(const Axes& all) const {
    return reindex(values, extents_of(all), [&](const Indices& at) {
      return transformed(
          axes, [&](const Axis& axis) { return at[std::ranges::find(all, axis) - all.begin()]; });
    });
  }
};

Indices at_point(const Indices& indices, const Axes& axes, const Indices& point) {
  lang::Substitution bound;
  for (size_t d = 0; d < axes.size(); ++d) bound.bind(axes[d], point[d]);
  return bound(indices);
}

/// From stages to primitives: the opposite of hlir/fusion/elements.h.
class Translator {
 public:
  void bind(const Buffer& buffer, Value value) { buffers_[buffer.node()] = std::move(value); }
  const Value& value_in(const Buffer& buffer) const { return buffers_.at(buffer.node()); }

  void add(const lang::Stage& stage) {
    const lang::Store& store = stage.stores[0];
    if (store.buffer.node()->window != 0)
      fail<UnsupportedError>("an operator cannot hold a scan; use NetBuilder::scan around it");
    const Axes axes = transformed(stage.loops, [](const lang::Loop& loop) { return loop.axis; });
    bind(store.buffer, table(store.value, axes).over(axes));
  }

 private:
  /// `scope` has the axes around the expression.
  Table table(const Expr& expr, Axes scope) {
    std::erase_if(scope, [&](const Axis& axis) { return !mentions(expr, axis); });
    if (const auto found = done_.find(expr.node()); found != done_.end()) return found->second;
    return done_[expr.node()] = {compute(expr, scope), scope};
  }

  Value compute(const Expr& expr, const Axes& axes) {
    if (const auto* number = lang::as<Scalar>(expr)) return full({}, *number);
    if (const auto* index = lang::as<Index>(expr)) return numbers(*index, axes);
    if (const auto* load = lang::as<lang::Load>(expr)) return read(*load, axes);
    if (lang::as<lang::Reduction>(expr) != nullptr) return reduced(expr, axes);
    const Values in =
        transformed(operands_of(expr), [&](const Expr& x) { return table(x, axes).over(axes); });
    if (const auto* bounds = lang::as<lang::Check>(expr)) return make(Check{*bounds}, in);
    const ScalarOp op = *lang::as<ScalarOp>(expr);
    return op == ScalarOp::cast ? explicit_cast(in[0], expr.dtype())
                                : make(Map{op, expr.dtype()}, in);
  }

  static bool reads_data(const Index& index) {
    return lang::any_atom({index}, [](const Atom& atom) { return !!atom->data; });
  }

  Value numbers(const Index& index, const Axes& axes) {
    if (!reads_data(index)) {
      return iota(extents_of(axes),
                  [&](const Indices& at) { return at_point({index}, axes, at)[0]; });
    }
    Value total = numbers(lang::offset_of(index), axes);
    for (const lang::Term& term : lang::terms_of(index)) {
      Value product = numbers(term.coefficient, axes);
      for (const Atom& factor : term.factors) product = product * numbers(factor, axes);
      total = total + product;
    }
    return total;
  }

  Value numbers(const Atom& atom, const Axes& axes) {
    using enum lang::AtomNode::Kind;
    if (atom->kind == data) return table(Expr(atom->data), axes).over(axes);
    if (atom->kind == symbol) return numbers(lang::index_of(atom), axes);
    const Value a = numbers(atom->a, axes), b = numbers(atom->b, axes);
    return atom->kind == quotient ? floor_divide(a, b)
           : atom->kind == min    ? minimum(a, b)
                                  : maximum(a, b);
  }

  Value read(const lang::Load& load, const Axes& axes) {
    Values operands = {value_in(load.buffer)};
    const Indices subscripts = transformed(load.indices, [&](const Index& index) {
      if (!reads_data(index)) return index;
      operands.push_back(numbers(index, axes));
      return lookup(operands.size() - 2);
    });
    const auto map = [&](const Indices& at) { return at_point(subscripts, axes, at); };
    return operands.size() == 1 ? reindex(operands[0], extents_of(axes), map)
                                : make(Gather{{extents_of(axes), map}}, operands);
  }

  Value reduced(const Expr& expr, const Axes& kept) {
    const auto& [combine, over] = *lang::as<lang::Reduction>(expr);
    Axes all = kept;
    std::vector<int> dims;
    for (const Axis& axis : over) {
      const auto moves_it = [&](const Axis& outer) { return mentions(axis.extent(), outer); };
      if (reads_data(axis.extent()) || std::ranges::any_of(all, moves_it))
        fail<UnsupportedError>("the extent of {} is not a size; mask its terms with select", axis);
      dims.push_back(static_cast<int>(all.size()));
      all.push_back(axis);
    }
    const Expr& body = operands_of(expr)[0];
    const auto has_terms = [&](const Expr& factor) {
      return std::ranges::all_of(over, [&](const Axis& axis) { return mentions(factor, axis); });
    };
    if (combine != Combine::sum || !is_op(body, ScalarOp::mul) || !is_float(expr.dtype()) ||
        !std::ranges::all_of(operands_of(body), has_terms)) {
      return make(Reduce{combine, dims}, {table(body, all).over(all)});
    }
    const auto labels = [&](const Axes& axes) {
      std::string text;
      for (const Axis& axis : axes)
        text += static_cast<char>('A' + (std::ranges::find(all, axis) - all.begin()));
      return text;
    };
    const Table a = table(operands_of(body)[0], all), b = table(operands_of(body)[1], all);
    return contract(a.values, labels(a.axes), b.values, labels(b.axes), labels(kept));
  }

  std::unordered_map<std::shared_ptr<const lang::BufferNode>, Value> buffers_;
  std::unordered_map<std::shared_ptr<const lang::ExprNode>, Table> done_;
};

void require_sizes(const lang::Definitions& definitions) {
  for (const lang::Stage& stage : definitions.plain) {
    for (const Dim& dim : stage.stores[0].buffer.shape()) {
      if (!decide_at_most(0, dim))
        fail<ShapeError>("{} has the negative size {}", stage.name(), dim);
    }
  }
  for (const lang::Guard& guard : definitions.guards) {
    if (!decide_at_most(0, guard.value)) throw ShapeError(guard.complaint);
  }
}

}  // namespace

Values Custom::expand(const Values& operands) const {
  Translator translator;
  for (size_t n = 0; n < operands.size(); ++n) translator.bind(definitions.inputs[n], operands[n]);
  for (const lang::Stage& stage : definitions.plain) translator.add(stage);
  return transformed(definitions.outputs,
                     [&](const Buffer& output) { return translator.value_in(output); });
}

Values custom(const CustomOp& op, const Values& operands) {
  if (op.name.empty() || !op.define) throw ShapeError("an operator needs a name and a definition");
  std::vector<Buffer> inputs;
  for (const Value& x : operands) {
    if (!x) fail<ShapeError>("operand {} has no value", inputs.size());
    inputs.push_back(lang::make_buffer(fmt::format("in{}", inputs.size()), x.dtype(), x.shape()));
  }
  lang::Function function({.name = op.name, .nest = {}, .inputs = inputs});
  const lang::Schedule schedule = op.define(function, inputs);
  Custom attributes{schedule.definitions(), schedule.str()};
  const lang::Definitions& definitions = attributes.definitions;
  if (definitions.inputs != inputs)
    throw ShapeError("its schedule must be of the function that it is given, with no more inputs");
  if (definitions.outputs.empty()) throw ShapeError("its schedule names no result");
  require_sizes(definitions);
  if (attributes.loops == lang::Schedule({op.name, {definitions.plain}}).str())
    attributes.loops.clear();
  return make_all(Named{std::make_shared<NamedOpOf<Custom>>(std::move(attributes))}, operands);
}

}  // namespace cinter::hlir
