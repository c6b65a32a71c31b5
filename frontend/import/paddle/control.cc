// Loops and branches. Their results are the variables that `prune` has put in their slot Out.
#include "hlir/control/control.h"

#include "frontend/import/paddle/variables.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::paddle {
namespace {

using formats::PaddleOp;

Values carried(N n, const Variables& variables) {
  return transformed(n.op.outputs.at("Out"),
                     [&](const std::string& name) { return variables.carry(name); });
}

Values import_branch(N n) {
  if (!n.flag("is_scalar_condition"))
    throw UnsupportedError("a block that runs if its inputs have elements");
  const auto side = [&](size_t number) {
    Variables inner = n.variables.inner();
    inner.run(n.op.blocks.at(number));
    return carried(n, inner);
  };
  return file_branch(n.input("Cond"), [&] { return side(0); }, [&] { return side(1); });
}

/// The variable at `position`, which lies among `names`, whose first is at `first`.
Value selected(N n, X position, std::span<const std::string> names, int64_t first) {
  if (names.size() == 1) return n.variables.carry(names[0]);
  const int64_t half = std::ssize(names) / 2;
  const auto low = [&] { return Values{selected(n, position, names.first(half), first)}; };
  const auto high = [&] {
    return Values{selected(n, position, names.subspan(half), first + half)};
  };
  return file_branch(position < first + half, low, high)[0];
}

/// One that is no part of a branch, as when both sides only give constants.
Value import_select(N n) {
  const Values all = n.inputs("X");
  if (all.empty()) throw ShapeError("it has nothing to select");
  const Value position = checked_positions(reshape(n.input("Mask"), {}), std::ssize(all), false);
  const auto is_like_first = [&](const std::string& name) {
    const Value x = n.variables.carry(name);
    return is_tensor(x) && x.dtype() == all[0].dtype() && x.shape() == all[0].shape();
  };
  const auto& names = n.op.inputs.at("X");
  if (all.size() == 2 && std::ranges::all_of(names, is_like_first))
    return select(position > 0, all[1], all[0]);
  return selected(n, position, names, 0);
}

bool has_in(const PaddleOp::Slots& slots, const std::string& name) {
  return std::ranges::any_of(slots, [&](const auto& slot) { return contains(slot.second, name); });
}

/// Whether the body reads items of an array that always has a last one.
bool looks_back(const formats::PaddleBlock& body, const std::string& name, X initial) {
  if (!is_list(initial) || !lang::provably_less(0, list_length(initial))) return false;
  const auto reads = [&](const PaddleOp& op) {
    return op.type == "read_from_array" && has_in(op.inputs, name);
  };
  const auto may_shrink = [&](const PaddleOp& op) {
    return op.type != "write_to_array" && has_in(op.outputs, name);
  };
  return std::ranges::any_of(body, reads) && std::ranges::none_of(body, may_shrink);
}

/// Runs the body on variables that see the node's.
Iteration iterate(N n, const Values& states) {
  const std::vector<std::string>& names = n.op.outputs.at("Out");
  Variables inner = n.variables.inner();
  for (size_t k = 0; k < names.size(); ++k) inner.set(names[k], states[k]);
  inner.run(n.op.blocks.at(0));
  const Value goes_on = inner.read(n.op.inputs.at("Condition")[0]);
  if (is_list(goes_on)) throw ShapeError("its condition is a tensor array");
  return {goes_on, carried(n, inner)};
}

/// `paddle.nn.RNN` appends each state to an array, and reads it back in the next step. With the
/// last item as a state of its own, the array is only appended to, and the loop can be a scan.
Values loop_from(N n, const Iteration& first) {
  const std::vector<std::string>& names = n.op.outputs.at("Out");
  auto& last_items = n.variables.tracing.last_items;
  std::vector<size_t> arrays;
  for (size_t k = 0; k < names.size(); ++k) {
    if (looks_back(n.op.blocks.at(0), names[k], first.states[k])) arrays.push_back(k);
  }
  const auto with_last_items = [&](Iteration iteration) {
    Values& states = iteration.states;
    for (const size_t k : arrays) {
      const auto known = last_items.find(states[k]);
      states.push_back(known != last_items.end() ? known->second : list_at(states[k], -1));
    }
    return iteration;
  };
  const auto step = [&](const Dim&, const Values& states) {
    for (size_t k = 0; k < arrays.size(); ++k)
      last_items[states[arrays[k]]] = states[names.size() + k];
    return with_last_items(iterate(n, states));
  };
  Values last = loop(with_last_items(first), std::nullopt, step);
  last.resize(names.size());
  return last;
}

Values import_while(N n) {
  const Iteration first{n.input("Condition"), carried(n, n.variables)};
  try {
    return loop_from(n, first);
  } catch (const RanksDiffer&) {
    // A sum often starts as a scalar, and has its rank after one iteration.
    return file_branch(
        first.condition, [&] { return loop_from(n, iterate(n, first.states)); },
        [&] { return first.states; });
  }
}

}  // namespace

Entries control_operators() {
  return {
      {"conditional_block", "Cond", "Out", "is_scalar_condition skip_eager_deletion_vars",
       import_branch},
      {"select_input", "X Mask", "Out", "", import_select, "X"},
      {"while", "Condition", "Out", "skip_eager_deletion_vars", import_while},
  };
}

}  // namespace cinter::paddle
