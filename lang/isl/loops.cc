// From stages to a schedule tree, and from isl's syntax tree to the loop IR.
#include "lang/isl/loops.h"

#include <isl/ast.h>
#include <isl/schedule.h>
#include <isl/schedule_node.h>

#include "lang/isl/affine.h"

namespace cinter::lang {
namespace {

class LoopGenerator {
 public:
  explicit LoopGenerator(std::vector<TiledStage> stages) : stages_(std::move(stages)) {
    for (const TiledStage& stage : stages_) describe(stage);
  }

  Block generate() {
    const isl::ctx context = isl_context();
    append(context_, writer_.facts());
    const isl::set known(context,
                         fmt::format("{}{{ : {} }}", writer_.prefix(), conjunction(context_)));
    const isl::schedule tree = schedule(context, 0, stages_.size(), 0);
    return convert(isl::ast_build::from_context(known).node_from(tree));
  }

 private:
  struct Domain {
    std::vector<std::string> conditions;
    /// Guards that isl cannot express, which become a branch around the statement.
    std::vector<Index> residue;
  };

  void describe(const TiledStage& stage) {
    Domain& domain = domains_.emplace_back();
    for (size_t d = 0; d < stage.loops().size(); ++d) {
      const Axis& axis = stage.loops()[d].axis;
      auto extent = writer_.write(axis.extent());
      if (!extent) {
        // An extent that data decides. Told that it is large, isl emits a plain loop, and tests it
        // nowhere outside the loops that it depends on.
        extent = writer_.parameter(axis.extent());
        context_.push_back(*extent + " >= 2");
      }
      writer_.declare(axis, fmt::format("c{}", d));
      domain.conditions.push_back(fmt::format("0 <= c{} < {}", d, *extent));
    }
    for (const Index& guard : stage.guards()) {
      if (const auto text = writer_.write(guard)) {
        domain.conditions.push_back(*text + " >= 0");
      } else {
        domain.residue.push_back(guard);
      }
    }
  }

  std::string point(size_t s) const { return tuple(s, 'c', stages_[s].loops().size()); }

  /// The schedule of stages [first, end), which share `depth` loops.
  isl::schedule schedule(isl::ctx context, size_t first, size_t end, size_t depth) const {
    const auto axis_at = [&](size_t s) {
      const auto& loops = stages_[s].loops();
      return depth < loops.size() ? std::optional<Index>(loops[depth].axis) : std::nullopt;
    };
    size_t split = first + 1;
    while (split < end && axis_at(first) && axis_at(split) == axis_at(first)) ++split;
    if (split < end) {
      return isl::manage(isl_schedule_sequence(schedule(context, first, split, depth).release(),
                                               schedule(context, split, end, depth).release()));
    }
    if (!axis_at(first)) {
      return isl::schedule::from_domain(
          isl::union_set(context, fmt::format("{}{{ {} : {} }}", writer_.prefix(), point(first),
                                              conjunction(domains_[first].conditions))));
    }
    std::vector<std::string> members;
    for (size_t s = first; s < end; ++s)
      members.push_back(fmt::format("{} -> [(c{})]", point(s), depth));
    const isl::multi_union_pw_aff band(
        context, fmt::format("{}[{{ {} }}]", writer_.prefix(), join(members, "; ")));
    // Atomic, because a statement that isl repeats is a register tile that LLVM compiles twice.
    return schedule(context, first, end, depth + 1)
        .root()
        .child(0)
        .insert_partial_schedule(band)
        .as<isl::schedule_node_band>()
        .member_set_ast_loop_atomic(0)
        .schedule();
  }

  Block convert(const isl::ast_node& node) {
    if (node.isa<isl::ast_node_block>()) {
      Block block;
      node.as<isl::ast_node_block>().children().foreach (
          [&](const isl::ast_node& child) { append(block, convert(child)); });
      return block;
    }
    if (node.isa<isl::ast_node_if>()) {
      const auto branch = node.as<isl::ast_node_if>();
      Block then = convert(branch.then_node());
      Block otherwise = branch.has_else_node() ? convert(branch.else_node()) : Block{};
      return {{If{condition(branch.cond()), std::move(then), std::move(otherwise)}}};
    }
    if (node.isa<isl::ast_node_for>()) return {{convert(node.as<isl::ast_node_for>())}};
    return convert(node.as<isl::ast_node_user>());
  }

  For convert(const isl::ast_node_for& node) {
    const std::string iterator = node.iterator().as<isl::ast_expr_id>().id().name();
    const Loop& loop = stages_[first_stage_in(node)].loops().at(std::stoul(iterator.substr(1)));
    iterators_.insert_or_assign(iterator, loop.axis);
    const auto test = node.cond().as<isl::ast_expr_op>();
    const bool inclusive = test.isa<isl::ast_expr_op_le>();
    CINTER_ASSERT(inclusive || test.isa<isl::ast_expr_op_lt>());
    For result{.variable = loop.axis,
               .step = index(node.inc()).constant().value(),
               .kind = loop.in_tile() ? LoopKind::serial : loop.kind,
               .worker = worker_of(loop)};
    open_.push_back(loop.axis);
    result.body = convert(node.body());
    open_.pop_back();
    result.begin = index(node.init());
    result.end = index(test.arg(1)) + (inclusive ? 1 : 0);
    return result;
  }

  Block convert(const isl::ast_node_user& node) {
    const auto call = node.expr().as<isl::ast_expr_op>();
    const size_t s = first_stage_in(node);
    Substitution at;
    int argument = 0;
    for (const Loop& loop : stages_[s].loops()) {
      const Index value = index(call.arg(++argument));
      axis_values_.bind(loop.axis, value);
      if (value != loop.axis) at.bind(loop.axis, value);
      // isl leaves out a loop that runs once, and its locals then belong to the team around it.
      if (!contains(open_, loop.axis)) at.bind(worker_of(loop), enclosing_worker(s));
    }
    Block block = stages_[s].instantiate(at);
    for (const Index& guard : domains_[s].residue) {
      block = {{If{Expr(at(guard)) >= 0, std::move(block), {}}}};
    }
    return block;
  }

  Index enclosing_worker(size_t s) const {
    Index worker = 0;
    for (const Loop& loop : stages_[s].loops()) {
      if (loop.kind != LoopKind::parallel) continue;
      if (!contains(open_, loop.axis)) break;
      worker = worker_of(loop);
    }
    return worker;
  }

  static size_t first_stage_in(const isl::ast_node& node) {
    if (node.isa<isl::ast_node_block>())
      return first_stage_in(node.as<isl::ast_node_block>().children().at(0));
    if (node.isa<isl::ast_node_if>())
      return first_stage_in(node.as<isl::ast_node_if>().then_node());
    if (node.isa<isl::ast_node_for>()) return first_stage_in(node.as<isl::ast_node_for>().body());
    const auto call = node.as<isl::ast_node_user>().expr().as<isl::ast_expr_op>();
    return std::stoul(call.arg(0).as<isl::ast_expr_id>().id().name().substr(1));
  }

  Index index(const isl::ast_expr& expr) {
    if (expr.isa<isl::ast_expr_int>()) return expr.as<isl::ast_expr_int>().val().num_si();
    if (expr.isa<isl::ast_expr_id>()) {
      const std::string name = expr.as<isl::ast_expr_id>().id().name();
      return name[0] == 'c' ? iterators_.at(name) : axis_values_(writer_.value_of(name));
    }
    const auto op = expr.as<isl::ast_expr_op>();
    const auto arg = [&](int n) { return index(op.arg(n)); };
    const isl_ast_expr_op_type type = isl_ast_expr_op_get_type(op.get());
    switch (type) {
      case isl_ast_expr_op_minus: return -arg(0);
      case isl_ast_expr_op_add: return arg(0) + arg(1);
      case isl_ast_expr_op_sub: return arg(0) - arg(1);
      case isl_ast_expr_op_mul: return arg(0) * arg(1);
      case isl_ast_expr_op_div:
      case isl_ast_expr_op_fdiv_q:
      case isl_ast_expr_op_pdiv_q: return arg(0) / arg(1);
      case isl_ast_expr_op_pdiv_r:
      case isl_ast_expr_op_zdiv_r: return arg(0) % arg(1);
      case isl_ast_expr_op_min:
      case isl_ast_expr_op_max: {
        Index result = arg(0);
        for (int n = 1; n < static_cast<int>(op.n_arg()); ++n)
          result = type == isl_ast_expr_op_min ? min(result, arg(n)) : max(result, arg(n));
        return result;
      }
      default: {
        CINTER_ASSERT(type == isl_ast_expr_op_cond || type == isl_ast_expr_op_select);
        const Index chosen = as_index(condition(op.arg(0)), 2);
        return chosen * arg(1) + (1 - chosen) * arg(2);
      }
    }
  }

  Expr condition(const isl::ast_expr& expr) {
    if (expr.isa<isl::ast_expr_int>()) return index(expr) != 0;
    const auto op = expr.as<isl::ast_expr_op>();
    const auto arg = [&](int n) { return Expr(index(op.arg(n))); };
    switch (isl_ast_expr_op_get_type(op.get())) {
      case isl_ast_expr_op_and:
      case isl_ast_expr_op_and_then: return condition(op.arg(0)) && condition(op.arg(1));
      case isl_ast_expr_op_or:
      case isl_ast_expr_op_or_else: return condition(op.arg(0)) || condition(op.arg(1));
      case isl_ast_expr_op_eq: return equal(arg(0), arg(1));
      case isl_ast_expr_op_le: return arg(0) <= arg(1);
      case isl_ast_expr_op_lt: return arg(0) < arg(1);
      case isl_ast_expr_op_ge: return arg(0) >= arg(1);
      default: CINTER_ASSERT(op.isa<isl::ast_expr_op_gt>()); return arg(0) > arg(1);
    }
  }

  std::vector<TiledStage> stages_;
  std::vector<Domain> domains_;
  std::vector<std::string> context_;
  AffineWriter writer_;
  std::unordered_map<std::string, Index> iterators_;
  std::vector<Index> open_;
  /// A parameter may name a loop that isl left out. Only a statement tells that loop's value, so
  /// bodies are converted before their bounds and conditions.
  Substitution axis_values_;
};

}  // namespace

Block scan_domains(std::vector<TiledStage> stages, const std::string& kernel) {
  try {
    return LoopGenerator(std::move(stages)).generate();
  } catch (const isl::exception& error) {
    fail<ScheduleError>("isl cannot generate the loops of {}: {}", kernel, cause_of(error));
  }
}

}  // namespace cinter::lang
