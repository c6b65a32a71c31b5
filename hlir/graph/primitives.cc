#include "hlir/graph/primitives.h"

#include "hlir/graph/lineage.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

using Types = std::vector<Type>;

void require_index_operands(std::span<const Value> operands, const Shape& shape) {
  for (const Value& index : operands)
    CINTER_ASSERT(index.dtype() == DType::i64 && index.shape() == shape);
}

/// Operators validate what users give them. These rules assert what the operators then promise.
struct ShapeRules {
  const Values& in;

  Types operator()(const Input& op) const { return {op.type}; }

  Types operator()(const Constant& op) const {
    return {{op.tensor.dtype(), {op.tensor.shape().begin(), op.tensor.shape().end()}}};
  }

  Types operator()(const Iota& op) const { return {{DType::i64, op.map.domain}}; }

  Types operator()(const Map& op) const {
    for (const Value& x : in) CINTER_ASSERT(x.shape() == in[0].shape());
    const auto dtypes = transformed(in, [](const Value& x) { return x.dtype(); });
    return {{result_of(op.op, dtypes, op.dtype), in[0].shape()}};
  }

  Types operator()(const Reindex& op) const {
    CINTER_ASSERT(op.map.indices.size() == in[0].shape().size());
    return {{in[0].dtype(), op.map.domain}};
  }

  Types operator()(const Concat& op) const {
    Type type{in.at(0).dtype(), in[0].shape()};
    Dim total;
    for (const Value& x : in) {
      total = total + x.dim(op.axis);
      type.shape[op.axis] = x.dim(op.axis);
      CINTER_ASSERT(type == type_of(x));
    }
    type.shape[op.axis] = total;
    return {type};
  }

  Types operator()(const Gather& op) const {
    require_index_operands(std::span(in).subspan(1), op.map.domain);
    return (*this)(Reindex{op.map});
  }

  Types operator()(const Scatter& op) const {
    CINTER_ASSERT(in[1].dtype() == in[0].dtype() && in[1].shape() == op.map.domain);
    CINTER_ASSERT(op.map.indices.size() == in[0].shape().size());
    require_index_operands(std::span(in).subspan(2), op.map.domain);
    return {type_of(in[0])};
  }

  Types operator()(const Reduce& op) const {
    const DType dtype = in[0].dtype();
    Type type{result_of(op_of(op.combine), std::array{dtype, dtype}, dtype), {}};
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      if (!contains(op.axes, axis)) type.shape.push_back(in[0].dim(axis));
    }
    return {type};
  }

  Types operator()(const Contraction& op) const {
    std::map<char, Dim> sizes;
    for (const auto& [x, labels] : {std::pair(in[0], op.left), std::pair(in[1], op.right)}) {
      CINTER_ASSERT(labels.size() == x.shape().size());
      for (size_t d = 0; d < labels.size(); ++d) {
        const Dim& first_seen = sizes.emplace(labels[d], x.shape()[d]).first->second;
        CINTER_ASSERT(first_seen == x.shape()[d]);
      }
    }
    const auto dtypes = transformed(in, [&](const Value& x) {
      return op.accumulator.value_or(is_half(x.dtype()) ? DType::f32 : x.dtype());
    });
    return {{result_of(ScalarOp::mul, dtypes, DType::f32),
             transformed(op.result, [&](char label) { return sizes.at(label); })}};
  }

  Types operator()(const Scan& op) const {
    CINTER_ASSERT(ScanOperands::of(op, in).operands() == in);
    Types types;
    for (const Output& output : op.body->outputs) {
      const Dim& rows = types.size() < op.states ? op.batch : op.rows;
      types.emplace_back(type_of(output.value)).shape.at(0) = rows;
    }
    return types;
  }

  Types operator()(const Sort&) const { return {{DType::i64, in[0].shape()}}; }
  Types operator()(const Check&) const { return {{DType::i64, in[0].shape()}}; }

  Types operator()(const Range& op) const {
    require_index_operands(in, {});
    return {{DType::i64, {op.size}}};
  }

  Types operator()(const Define&) const {
    require_index_operands(in, {});
    return {{DType::i64, {}}};
  }

  Types operator()(const Region& op) const {
    for (const auto& body : op.bodies) CINTER_ASSERT(body->inputs.size() == in.size());
    return op.results;
  }

  Types operator()(const Extern& op) const { return op.results; }
  Types operator()(const Named& op) const { return transformed(op.op->expand(in), type_of); }
};

/// The sizes that are known must already fit in memory.
void require_within_limits(const Type& type) {
  // Each operator may double the length of an open size, and every use of it walks it all.
  constexpr int kMaxAtoms = 2000;
  if (lang::count_atoms(type.shape) > kMaxAtoms)
    throw UnsupportedError("an open size that is too intricate; declare the inputs' sizes");
  runtime::checked_size(type.dtype, transformed(type.shape, [](const Dim& dim) {
                          return dim.constant().value_or(1);
                        }));
}

}  // namespace

Indices coordinates(const Shape& shape) {
  Indices symbols;
  for (const Dim& dim : shape) {
    const auto d = std::ssize(symbols);
    symbols.push_back(
        dim == 1 ? 0
                 : symbol(symbol_id(lang::SymbolKind::coordinate, d), fmt::format("i{}", d), dim));
  }
  return symbols;
}

Index flatten(const Shape& shape, const Indices& at) {
  Index position;
  for (size_t d = 0; d < shape.size(); ++d) position = position * shape[d] + at[d];
  return position;
}

Index lookup(size_t n) {
  return symbol(symbol_id(lang::SymbolKind::lookup, static_cast<int64_t>(n)),
                fmt::format("index{}", n));
}

IndexMap::IndexMap(Shape domain, const std::function<Indices(Indices)>& function)
    : domain(std::move(domain)), indices(function(coordinates(this->domain))) {}

Indices IndexMap::apply(const Indices& at, const Indices& lookups) const {
  lang::Substitution values;
  const Indices symbols = coordinates(domain);
  for (size_t d = 0; d < symbols.size(); ++d) {
    if (symbols[d] != 0) values.bind(symbols[d], at[d]);
  }
  for (size_t n = 0; n < lookups.size(); ++n) values.bind(lookup(n), lookups[n]);
  return values(indices);
}

ScanOperands ScanOperands::of(const Scan& scan, const Values& operands) {
  const Values& parameters = scan.body->inputs;
  ScanOperands groups{parameters.at(0)};
  for (size_t n = 0; n + 1 < parameters.size(); ++n) {
    (n < scan.inputs                 ? groups.inputs
     : n < scan.inputs + scan.states ? groups.states
                                     : groups.invariants)
        .push_back({parameters[n + 1], operands.at(n)});
  }
  const auto end = operands.end();
  if (scan.ragged) groups.lengths = {end[-4], end[-3], end[-2], end[-1]};
  return groups;
}

std::vector<ScanOperands::Binding> ScanOperands::all() const {
  std::vector<Binding> bindings = inputs;
  append(bindings, states);
  append(bindings, invariants);
  return bindings;
}

Values ScanOperands::parameters() const {
  Values values = {step};
  append(values, transformed(all(), std::mem_fn(&Binding::parameter)));
  return values;
}

Values ScanOperands::operands() const {
  Values values = transformed(all(), std::mem_fn(&Binding::operand));
  if (lengths)
    append(values, Values{lengths->offsets, lengths->order, lengths->steps, lengths->range});
  return values;
}

const Region* region_in(const Op& op) {
  if (const Region* branch = std::get_if<Branch>(&op)) return branch;
  return std::get_if<Loop>(&op);
}

std::vector<Type> infer(const Op& op, const Values& operands) {
  Types types = std::visit(ShapeRules{operands}, op);
  std::ranges::for_each(types, require_within_limits);
  infer_lineage(op, operands, types);
  return types;
}

bool is_intricate(const Indices& indices) {
  constexpr int kMaxAtoms = 100;
  // Composing multiplies strides, and merges divisions into one with a larger divisor.
  constexpr int64_t kMaxFactor = 1 << 26;
  const auto has_large_stride = [](const Index& index) {
    return std::ranges::any_of(lang::terms_of(index), [](const lang::Term& term) {
      return term.coefficient > kMaxFactor || term.coefficient < -kMaxFactor;
    });
  };
  const bool may_overflow = lang::any_atom(indices, [&](const lang::Atom& atom) {
    return has_large_stride(atom->a) || has_large_stride(atom->b) ||
           (atom->kind == lang::AtomNode::Kind::quotient && atom->b.constant() > kMaxFactor);
  });
  return lang::count_atoms(indices) > kMaxAtoms || may_overflow;
}

Indices indices_in(const Op& op) {
  Indices all;
  std::visit(
      [&]<class Primitive>(const Primitive& each) {
        if constexpr (requires { each.map; }) {
          all = each.map.indices;
          append(all, each.map.domain);
        } else if constexpr (std::is_same_v<Primitive, Check>) {
          all = {each.bounds.low, each.bounds.high};
        } else if constexpr (std::is_same_v<Primitive, Define>) {
          all = {each.size, each.formula.value_or(0)};
        } else if constexpr (std::is_base_of_v<Region, Primitive>) {
          all = each.reads;
        }
      },
      op);
  return all;
}

Op substitute(Op op, lang::Substitution& sizes) {
  std::visit(
      [&]<class Primitive>(Primitive& each) {
        if constexpr (requires { each.map; }) {
          each.map = IndexMap(sizes(each.map.domain),
                              [&](const Indices& at) { return sizes(each.map.apply(at)); });
        } else if constexpr (std::is_same_v<Primitive, Check>) {
          each.bounds = {sizes(each.bounds.low), sizes(each.bounds.high), each.bounds.message};
        } else if constexpr (std::is_same_v<Primitive, Scan>) {
          for (Dim* dim : {&each.batch, &each.steps, &each.rows}) *dim = sizes(*dim);
        } else if constexpr (std::is_same_v<Primitive, Define>) {
          if (each.formula) each.formula = sizes(*each.formula);
        } else if constexpr (std::is_same_v<Primitive, Extern>) {
          each.integers = sizes(each.integers);
          for (Type& type : each.results) type.shape = sizes(type.shape);
        }
      },
      op);
  return op;
}

std::string describe(const Op& op) {
  return std::visit(
      Overloaded{
          [](const Input& x) {
            if (x.part != Input::Part::offsets) return fmt::format("input \"{}\"", x.name);
            return fmt::format("offsets of \"{}\"", join(x.split, "\" or \""));
          },
          [](const Constant& x) {
            return x.tensor.size() == 1 ? fmt::format("constant {}", x.tensor.at(0)) : "constant";
          },
          [](const Iota& x) { return fmt::format("iota {}", x.map.indices[0]); },
          [](const Map& x) {
            return fmt::format("{}{}", name_of(x.op),
                               x.is_explicit ? " explicitly"
                               : x.unpacks   ? " in registers"
                                             : "");
          },
          [](const Reindex& x) { return fmt::format("reindex [{}]", join(x.map.indices)); },
          [](const Concat& x) {
            return fmt::format("concat along {}{}", x.axis, x.is_joint ? ", joint" : "");
          },
          [](const Gather& x) { return fmt::format("gather [{}]", join(x.map.indices)); },
          [](const Scatter& x) {
            return fmt::format("scatter {}{} [{}]", x.combine ? name_of(*x.combine) : "set",
                               x.unique ? " once" : "", join(x.map.indices));
          },
          [](const Reduce& x) {
            return fmt::format("reduce {} over {}", name_of(x.combine), join(x.axes));
          },
          [](const Contraction& x) {
            return fmt::format("contraction {},{}->{}", x.left, x.right, x.result);
          },
          [](const Scan& x) {
            const auto names = transformed(x.directions, [](Direction d) {
              return d == Direction::forward ? "forward" : "reverse";
            });
            return fmt::format("scan {}{}", x.ragged ? "ragged " : "", join(names, "+"));
          },
          [](const Sort& x) {
            return fmt::format("sort {}", x.descending ? "descending" : "ascending");
          },
          [](const Check& x) {
            return fmt::format("check in [{}, {}]", x.bounds.low, x.bounds.high);
          },
          [](const Range& x) { return fmt::format("range {}", x.size); },
          [](const Define& x) {
            return fmt::format("define {}{}", x.size, x.formula ? " as " + x.formula->str() : "");
          },
          [](const Branch& x) { return fmt::format("branch on {} > 0", x.condition); },
          [](const Loop& x) {
            const auto sizes = transformed(x.carried, [](const Loop::Carried& each) {
              return fmt::format("{} from {} to {}", each.size, each.first, each.next);
            });
            return fmt::format("loop over {} if {} > 0, while {} > 0, with {}", x.counter, x.enters,
                               x.repeats, join(sizes));
          },
          [](const Extern& x) { return fmt::format("extern {} [{}]", x.symbol, join(x.integers)); },
          [](const Named& x) { return x.op->name(); }},
      op);
}

}  // namespace cinter::hlir
