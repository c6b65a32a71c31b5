#include "hlir/control/body.h"
#include "hlir/control/control.h"
#include "hlir/control/forms.h"
#include "hlir/graph/lineage.h"
#include "hlir/tracing/known_values.h"

namespace cinter::hlir {
namespace {

struct Side {
  Body body;
  /// Unset if its operators refused their operands. A run that takes it then fails.
  std::optional<Values> results;
  /// The tensors of those that the node computes.
  Values parts;

  Side(const std::function<Values()>& function, bool may_fail) {
    const auto refuse = [&](const Error& error) {
      const OriginScope none(nullptr);
      body.inside([&] { require_between(1, 0, 0, error.what()); });
    };
    try {
      results = body.inside(function);
    } catch (const NeedsSample&) {
      throw;
    } catch (const ShapeError& error) {
      if (!may_fail) throw;
      refuse(error);
    }
  }
};

/// A library keeps plain buffers for results that it takes to agree in shape.
bool agree(const Dim& a, const Dim& b) {
  return Trace::current().fixed() && !lang::is_computed(a - b) ? decide_equal(a, b)
                                                               : are_known_equal(a, b);
}

/// Gives both the same dims where they agree, and returns the type of either.
Type meet(Value& a, Value& b, const Dim& first_inner, Indices& defined) {
  Type type = type_of(a);
  inherit_lineage(type, b);
  Shape other = b.shape();
  for (size_t d = 0; d < other.size(); ++d) {
    Dim& dim = type.shape[d];
    if (!lang::mentions_since(dim + other[d], first_inner) && agree(dim, other[d])) {
      other[d] = dim;
    } else {
      dim = defined.emplace_back(new_size());
    }
  }
  b = reindex(b, other, std::identity());
  return type;
}

/// What `x` starts with, and then the pieces that were appended to that since `body` began.
Values pieces_of(const Value& x, const Body& body) {
  Values pieces = {x};
  while (!body.is_outer(pieces[0]) && as<Concat>(pieces[0]) && as<Concat>(pieces[0])->axis == 0) {
    const Values inner = pieces[0].node()->operands;
    pieces.insert(pieces.erase(pieces.begin()), inner.begin(), inner.end());
  }
  return pieces;
}

/// If both sides at most append to one outer value, returns it, and leaves them with only the new
/// rows. A loop can then append those in place, where a branch would copy all rows.
Value take_common_start(Side& a, Side& b, size_t part) {
  const Values first = pieces_of(a.parts[part], a.body), second = pieces_of(b.parts[part], a.body);
  const Value& start = first[0];
  if (start != second[0] || !a.body.is_outer(start) || start.rank() == 0) return {};
  Shape no_rows = start.shape();
  no_rows[0] = 0;
  for (auto [side, pieces] : {std::pair(&a, first), std::pair(&b, second)}) {
    pieces[0] = zeros(no_rows, start.dtype());
    side->parts[part] = side->body.inside(std::bind_front(concat, pieces, 0));
  }
  return start;
}

/// For a side that never gets to its end.
Value stand_in_for(const Value& x, const Dim& first_inner) {
  return zeros(transformed(x.shape(),
                           [&](const Dim& dim) {
                             return lang::mentions_since(dim, first_inner) ? Dim(0) : dim;
                           }),
               x.dtype());
}

}  // namespace

Values branch(const Value& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise, Refusals refusals) {
  Branch op{{}, truth_of(condition)};
  if (op.condition.constant()) return op.condition != 0 ? then() : otherwise();
  const Dim first_inner = new_size();
  const bool may_fail = refusals == Refusals::left_to_the_run;
  Side a(then, may_fail);
  Side b(otherwise, may_fail && a.results);
  Values results = a.results ? *a.results : *b.results;
  const Values& others = b.results ? *b.results : *a.results;
  if (results.size() != others.size())
    fail<ShapeError>("its branches give {} and {} results", results.size(), others.size());

  // What both sides only pass on needs no copy.
  std::vector<std::optional<Form>> forms(results.size());
  for (size_t n = 0; n < results.size(); ++n) {
    if (results[n] == others[n] && a.body.is_outer(results[n])) continue;
    forms[n] = Form::of(results[n]).without(first_inner).joined(Form::of(others[n]), first_inner);
    append(a.parts, a.body.inside([&] { return forms[n]->parts_of(results[n]); }));
    append(b.parts, b.body.inside([&] { return forms[n]->parts_of(others[n]); }));
  }
  const bool is_in_loop = std::ranges::any_of(
      Trace::current().levels(), [](const Level& level) { return level.counter.has_value(); });
  Values starts(a.parts.size());
  for (size_t n = 0; n < starts.size() && is_in_loop; ++n) starts[n] = take_common_start(a, b, n);
  for (Side* side : {&a, &b}) {
    for (Value& part : side->parts) part = side->results ? part : stand_in_for(part, first_inner);
    if (side->parts.empty()) side->parts = {size_value(0)};  // A node needs a result.
  }
  for (size_t n = 0; n < a.parts.size(); ++n)
    op.results.push_back(meet(a.parts[n], b.parts[n], first_inner, op.defines));

  Body::Captures captures;
  std::vector<Graph> bodies;
  for (const Side* side : {&a, &b}) {
    Indices sizes = {op.condition};
    bodies.push_back(side->body.close({}, side->parts, captures, sizes));
    append(op.reads, sizes);
  }
  Values parts = add_region(std::move(op), std::move(bodies), {}, captures);
  for (size_t n = 0; n < starts.size(); ++n) {
    if (starts[n]) parts[n] = concat({starts[n], parts[n]}, 0);
  }
  auto next = parts.cbegin();
  for (size_t n = 0; n < results.size(); ++n) {
    if (forms[n]) results[n] = forms[n]->assemble(next);
  }
  return results;
}

Values file_branch(const Value& condition, const std::function<Values()>& then,
                   const std::function<Values()>& otherwise) {
  const Value truth = reshape(condition, {});
  if (const auto known = known_condition(truth)) return *known ? then() : otherwise();
  try {
    return branch(truth, then, otherwise, Refusals::left_to_the_run);
  } catch (const RanksDiffer&) {
    if (Trace::current().levels().size() > 1) throw;
    return sampled_condition(truth) ? then() : otherwise();
  }
}

}  // namespace cinter::hlir
