#include "hlir/tracing/trace.h"

#include <numeric>
#include <utility>

#include "hlir/ops/shape.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/known_values.h"
#include "hlir/tracing/splits.h"

namespace cinter::hlir {
namespace {

using lang::Guard;

thread_local Trace* current_trace = nullptr;
thread_local std::shared_ptr<const Origin> current_origin;

/// Guards are checked before a run, when only the inputs' sizes are known.
void require_known_early(const Index& size) {
  lang::for_each_atom(size, [&](const lang::Atom& atom) {
    if (atom->kind == lang::AtomNode::Kind::symbol &&
        kind_of(atom->id) != lang::SymbolKind::named_size) {
      fail<UnsupportedError>("this depends on the size {}, which data decides", atom->name);
    }
  });
}

/// 24 * a - 24 * b, as a reshape leaves it, becomes a - b.
Index without_common_factor(const Index& index) {
  int64_t factor = lang::offset_of(index);
  for (const lang::Term& term : lang::terms_of(index)) factor = std::gcd(factor, term.coefficient);
  return factor > 1 ? index / factor : index;
}

/// These two blame the side that a run computes.
void require_equal(const Index& a, const Index& b) {
  if (!lang::is_computed(a)) return require_equal(b, a);
  require_between(a, b, b, fmt::format("the size {} must equal {}, but is {{}}", a, b));
}

void require_at_most(const Index& a, const Index& b) {
  constexpr int64_t kFar = int64_t{1} << 62;
  lang::is_computed(a)
      ? require_between(a, -kFar, b, fmt::format("{} must be at most {}, but is {{}}", a, b))
      : require_between(b, a, kFar, fmt::format("{} must be at least {}, but is {{}}", b, a));
}

}  // namespace

Trace::Scope::Scope(Trace& trace) : outer_(std::exchange(current_trace, &trace)) {}
Trace::Scope::~Scope() { current_trace = outer_; }

Trace& Trace::current() {
  CINTER_ASSERT(current_trace != nullptr);
  return *current_trace;
}

const Tensor* Trace::sample_of(const std::string& input) const {
  const auto found = sample_.find(input);
  return found == sample_.end() ? nullptr : &found->second;
}

Value Trace::input(const std::string& name, Type declared) {
  for (const Value& other : inputs_) {
    if (as<Input>(other)->name == name)
      fail<ShapeError>("there is already an input named \"{}\"", name);
  }
  for (const Dim& dim : declared.shape) {
    const lang::Atom atom = lang::atom_of(dim);
    if (!dim.constant() && (!atom || atom->kind != lang::AtomNode::Kind::symbol)) {
      fail<ShapeError>("input \"{}\": {} is neither a size nor the name of one", name, dim);
    }
  }
  if (const Tensor* sample = sample_of(name)) {
    if (sample->shape().size() != declared.shape.size()) {
      fail<InputError>("input \"{}\" is {}, but the model takes {}", name, *sample, declared);
    }
    for (size_t d = 0; d < declared.shape.size(); ++d) {
      Dim& dim = declared.shape[d];
      const int64_t actual = sample->shape()[d];
      if (fixes_sizes_) dim = actual;
      if (sampled(dim).value_or(actual) != actual) dim = fmt::format("{}.{}", name, d);
      if (!dim.constant()) sampled_sizes_.bind(dim, actual);
    }
  }
  declared.lineage.assign(declared.shape.size(), {});
  if (!declared.shape.empty()) {
    declared.lineage[0].resize(inputs_.size());
    declared.lineage[0].push_back(true);
  }
  const OriginScope none(nullptr);
  return inputs_.emplace_back(make(Input{name, std::move(declared)}, {}));
}

Value Trace::offsets_of(const Values& values) {
  const Dim& rows = values.at(0).dim(0);
  Split split = SplitFinder(*this).split_of(values);
  if (split.empty()) return sizes_tensor({0, rows});
  // The offsets go by the input whose dim this is, and so does the argument of an exported
  // function.
  const auto owner = std::ranges::find_if(inputs_, [&](const Value& input) {
    return input.rank() > 0 && input.dim(0) == rows && contains(split, as<Input>(input)->name);
  });
  if (owner != inputs_.end())
    std::ranges::stable_partition(split, std::bind_front(std::equal_to(), as<Input>(*owner)->name));
  for (const Value& input : inputs_) {
    if (as<Input>(input)->split == split) return input;
  }
  const Dim count = join(split, "|") + ".sequences";
  if (sample_of(split[0]) != nullptr) {
    const Tensor* ragged = ragged_among(split, sample_);
    sampled_sizes_.bind(count, ragged != nullptr ? std::ssize(ragged->offsets()) - 1 : 1);
  }
  const OriginScope none(nullptr);
  return inputs_.emplace_back(
      make(Input{split[0], {DType::i64, {count + 1}}, Input::Part::offsets, split}, {}));
}

Indices Trace::sizes_in(const Value& input) {
  const std::string name = as<Input>(input)->name;
  Shape symbols;
  for (int64_t n = 0; n < specialise(element_count(input)); ++n) {
    symbols.emplace_back(fmt::format("({}[{}] + 1)", name, n));
    if (const Tensor* sample = sample_of(name))
      sampled_sizes_.bind(symbols.back(), sample->at(n).integer() + 1);
  }
  // The node only records the symbols. Its own shape would not fit any tensor.
  const Input record{name, {input.dtype(), symbols}, Input::Part::sizes};
  const auto same = [&](const Value& other) { return type_of(other) == record.type; };
  if (!symbols.empty() && std::ranges::none_of(inputs_, same)) inputs_.push_back(make(record, {}));
  return transformed(symbols, [](const Dim& symbol) { return symbol - 1; });
}

Tensor Trace::pin(const Value& input) {
  const Input& op = *as<Input>(input);
  if (!contains(inputs_, input) || op.part != Input::Part::values) {
    fail<UnsupportedError>("a setting depends on a step of a loop or on sequence offsets");
  }
  const Tensor* sample = sample_of(op.name);
  if (sample == nullptr)
    fail<NeedsSample>("the value of input \"{}\" decides a shape or a branch", op.name);
  return pinned_.emplace(op.name, sample->clone()).first->second;
}

std::optional<int64_t> Trace::sampled(const Index& size) { return sampled_sizes_(size).constant(); }

void Trace::add_guard(Guard guard) {
  require_known_early(guard.value);
  for (Guard& other : guards_) {
    if (other.test != guard.test) continue;
    if (other.value == guard.value) return;
    // Of two bounds on one size only the tighter stays, so that a long chain needs few.
    const auto margin = (guard.value - other.value).constant();
    if (guard.test != Guard::Test::nonnegative || !margin) continue;
    if (*margin < 0) other = std::move(guard);
    return;
  }
  guards_.push_back(std::move(guard));
}

Indices Trace::sizes_equal_to(const Dim& size) const {
  Indices zeros;
  for (const Guard& guard : guards_) {
    if (guard.test == Guard::Test::zero) zeros.push_back(without_common_factor(guard.value));
  }
  for (const Level& level : levels_) {
    for (const auto& [value, low, high] : level.required) {
      if (low == high) zeros.push_back(without_common_factor(value - low));
    }
  }
  Indices found = {size};
  for (size_t n = 0; n < found.size(); ++n) {
    for (const Index& zero : zeros) {
      for (const Index& other : {found[n] + zero, found[n] - zero}) {
        const bool is_plain = other.constant() || lang::atom_of(other) != nullptr;
        if (is_plain && !contains(found, other)) found.push_back(other);
      }
    }
  }
  return found;
}

OriginScope::OriginScope(std::shared_ptr<const Origin> origin)
    : outer_(std::exchange(current_origin, std::move(origin))) {}
OriginScope::~OriginScope() { current_origin = std::move(outer_); }
const std::shared_ptr<const Origin>& OriginScope::current() { return current_origin; }

std::string located(const std::string& message) {
  return current_origin ? fmt::format("{}: {}", *current_origin, message) : message;
}

bool decide_equal(const Index& a, const Index& b, bool likely) {
  if (a == b) return true;
  if (lang::provably_less(a, b) || lang::provably_less(b, a)) return false;
  if (lang::is_computed(a - b)) {
    if (are_known_equal(a, b)) return true;
    likely ? require_equal(a, b)
           : require_between(min(max(a - b, b - a), 1), 1, 1,
                             fmt::format("the size {} must differ from {}", a, b));
    return likely;
  }
  Trace& trace = Trace::current();
  const auto difference = trace.sampled(a - b);
  const bool equal = difference ? *difference == 0 : likely;
  trace.add_guard({a - b, equal ? Guard::Test::zero : Guard::Test::nonzero,
                   located(fmt::format("{} must {} {}", a, equal ? "equal" : "differ from", b))});
  return equal;
}

bool decide_at_most(const Index& a, const Index& b, bool likely) {
  if (lang::provably_nonnegative(b - a)) return true;
  if (lang::provably_less(b, a)) return false;
  if (lang::is_computed(b - a)) {
    likely ? require_at_most(a, b) : require_at_most(b + 1, a);
    return likely;
  }
  Trace& trace = Trace::current();
  const auto margin = trace.sampled(b - a);
  const bool holds = margin ? *margin >= 0 : likely;
  trace.add_guard({holds ? b - a : a - b - 1, Guard::Test::nonnegative,
                   located(fmt::format("{} must be {} {}", a, holds ? "at most" : "above", b))});
  return holds;
}

bool are_known_equal(const Index& a, const Index& b) {
  if (a == b) return true;
  const Trace& trace = Trace::current();
  return contains(trace.sizes_equal_to(a - b), 0) || contains(trace.sizes_equal_to(a), b) ||
         contains(trace.sizes_equal_to(b), a);
}

int64_t specialise(const Index& size) {
  if (const auto known = size.constant()) return *known;
  if (lang::is_computed(size)) return sampled_size(size);
  require_known_early(size);
  const auto value = Trace::current().sampled(size);
  if (!value) fail<NeedsSample>("the size {} must be a constant here", size);
  decide_equal(size, *value);
  return *value;
}

}  // namespace cinter::hlir
