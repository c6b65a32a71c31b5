#include "frontend/import/paddle/variables.h"

#include <cmath>

#include "hlir/tracing/computed_sizes.h"

namespace cinter::paddle {
namespace {

using formats::PaddleOp;

/// A value was needed that an unsupported op would have given. That gap is already noted.
struct Skipped {};

/// `to_static` puts this number in a variable that only a loop or one side of a branch sets.
bool is_placeholder(const Value& x) {
  constexpr double kNoValue = 1.77113e27;
  if (!is_tensor(x) || !is_float(x.dtype()) || element_count(x) != 1) return false;
  const auto number = uniform_value(x);
  return number && std::abs(number->real() / kNoValue - 1) < 1e-7;
}

}  // namespace

Variables::Variables(Tracing& tracing) : tracing(tracing) {
  for (const auto& [name, tensor] : tracing.model.parameters) set(name, constant(tensor));
  for (const TensorInfo& input : tracing.model.inputs)
    set(input.name, Trace::current().input(input.name, {input.dtype, input.shape}));
}

void Variables::run(const formats::PaddleBlock& block) {
  for (const PaddleOp& op : block) add(op);
}

const Variables::State* Variables::state_of(const std::string& name) const {
  if (const auto found = states_.find(name); found != states_.end()) return &found->second;
  return outer_ != nullptr ? outer_->state_of(name) : nullptr;
}

Value Variables::find(const std::string& name) const {
  const State* state = state_of(name);
  if (state == nullptr) fail<InputError>("the model has no tensor named \"{}\"", name);
  if (!state->scratch_of.empty())
    fail<UnsupportedError>("reading \"{}\", which is scratch of {}", name, state->scratch_of);
  return state->value ? state->value : throw Skipped{};
}

Value Variables::read(const std::string& name) const {
  Value value = find(name);
  if (is_tensor(value) || is_list(value)) return value;
  const std::string complaint = fmt::format("\"{}\" is read, but nothing has set it", name);
  const Value is_set = has_value(value);
  if (const auto known = uniform_value(is_set); known && known->integer() == 0)
    throw ShapeError(complaint);
  require_between(define_size(cast(is_set, DType::i64)), 1, 1, complaint);
  return held_value(value);
}

Value Variables::carry(const std::string& name) const {
  return state_of(name) == nullptr || is_placeholder(find(name)) ? none() : find(name);
}

void Variables::add(const PaddleOp& op) {
  const Origin origin{op.type, name_of(op)};
  const OriginScope scope(origin);
  const Entry& entry = operators().at(op.type);
  std::optional<Values> results;
  try {
    results = results_of(op, entry);
  } catch (const Skipped&) {
    results.reset();
  } catch (const UnsupportedError& error) {
    tracing.gaps.add(fmt::format("{}: {}", op.type, error.what()), origin.name);
  } catch (const NeedsSample&) {
    throw;
  } catch (const Error&) {
    rethrow_in(origin.str());
  }
  assign(op, entry, results);
}

Values Variables::results_of(const PaddleOp& op, const Entry& entry) const {
  // Loops and branches pass their variables on through these, even unset ones.
  const bool only_passes = op.type == "assign" || op.type == "select_input";
  std::map<std::string, Values> inputs;
  for (const auto& [slot, names] : op.inputs) {
    for (const std::string& name : names) {
      const Value value = only_passes && slot == entry.array ? find(name) : read(name);
      if (is_list(value) && slot != entry.array)
        fail<UnsupportedError>("a tensor array as the input {}", slot);
      inputs[slot].push_back(value);
    }
  }
  return entry.import(OpNode(entry, op, std::move(inputs), *this));
}

/// Each slot of the entry takes a result for each of its variables, and at least one.
void Variables::assign(const PaddleOp& op, const Entry& entry,
                       const std::optional<Values>& results) {
  for (const auto& [slot, names] : op.outputs) {
    // Only training writes these, and a layer that is used twice reads them again.
    if (slot == "MeanOut" || slot == "VarianceOut") continue;
    for (const std::string& name : names) states_[name] = {{}, op.type};
  }
  const auto as_declared = [&](const std::string& name, const Value& x) {
    const bool is_vector = tracing.model.unit_vectors.contains(name);
    return is_vector && is_tensor(x) && x.rank() == 0 ? unsqueeze(x, {0}) : x;
  };
  size_t next = 0;
  for (const std::string& slot : formats::words_of(entry.outputs)) {
    const auto names = op.outputs.contains(slot) ? op.outputs.at(slot) : std::vector<std::string>{};
    for (size_t n = 0; n < names.size(); ++n) {
      if (!results) set(names[n], Value());
      if (results && next + n < results->size())
        set(names[n], as_declared(names[n], (*results)[next + n]));
    }
    next += std::max<size_t>(names.size(), 1);
  }
}

}  // namespace cinter::paddle
