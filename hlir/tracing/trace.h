// What is learned while a graph is built.
//
// Sizes stay symbolic wherever they can. When an operator must know something that does not follow
// from the symbols, it asks `decide`, and the answer becomes a guard that every run checks. If a
// model file's guard fails, the file is traced again with that run's inputs as the sample, which
// either gives a variant that serves them or names the node that cannot.
//
// A guard on a computed size is checked in the middle of the run, when it is too late for another
// variant. So operators ask about those only what they require, and serve all other cases by
// formula.
#pragma once

#include <array>
#include <set>

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// The graph depends on its inputs' sizes or values, and the trace has no sample of them.
class NeedsSample : public InputError {
 public:
  using InputError::InputError;
};

/// A value that depends on the inputs' data, and that the graph needed while it was built. The
/// graph is valid only where it comes out the same.
struct Premise {
  /// Made of primitives, with that value as its output.
  Graph graph;
  Tensor answer;
  /// It only gives sizes or axes, or picks a branch. Any other answer is a part of the user's data.
  bool is_structural;
};

/// What a trace knows about computed sizes in one body, or outside all. It holds in inner ones too.
struct Level {
  /// For `Graph::effects`.
  Values effects = {};
  /// What those check: a value, and its lowest and highest.
  std::vector<std::array<Index, 3>> required = {};
  /// What has been worked out, so that asking again gives the same symbols: the sizes that stand
  /// for formulas, the elements of tensors, and where tensors are not zero.
  std::vector<std::pair<Index, Dim>> names = {};
  std::unordered_map<Value, std::map<int64_t, Index>> elements = {};
  std::unordered_map<Value, Value> nonzeros = {};
  /// Of a loop.
  std::optional<Dim> counter = std::nullopt;
  /// Counts its random draws and its regions, so that each draw has a place of its own.
  int64_t draws = 0;
};

class Trace {
 public:
  /// Makes a trace this thread's current one, so that operators can be plain functions.
  class Scope {
   public:
    explicit Scope(Trace& trace);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Trace* outer_;
  };
  static Trace& current();

  Trace() = default;
  /// For a library: the inputs that it has no argument for, if they decide a size.
  using Fixed = std::optional<std::set<std::string>>;
  explicit Trace(Tensors sample, Fixed fixed = std::nullopt)
      : sample_(std::move(sample)), fixed_(std::move(fixed)) {}

  /// Gives the inputs that are declared from now on the very sizes of their samples.
  void fix_sizes() { fixes_sizes_ = true; }

  /// Declares an input. Its dims are constants or names. Where the sample disagrees with them, the
  /// sample wins and that size is left open, because model files often declare wrong ones.
  Value input(const std::string& name, Type declared);
  const Tensor* sample_of(const std::string& input) const;

  /// The offsets of the inputs that these have their rows from, or else those of one sequence.
  Value offsets_of(const Values& values);

  /// The elements of an integer input as open sizes, which may be -1.
  Indices sizes_in(const Value& input);

  /// The sample of an input, for a premise.
  Tensor pin(const Value& input);
  void add_premise(Premise premise) { premises_.push_back(std::move(premise)); }

  /// The value of `size` in the sample, if there is one.
  std::optional<int64_t> sampled(const Index& size);
  void add_guard(lang::Guard guard);
  /// `size`, and the plain sizes that the guards and checks so far make equal to it.
  Indices sizes_equal_to(const Dim& size) const;

  /// The outermost first.
  std::vector<Level>& levels() { return levels_; }
  /// A number that is new in this trace, for names.
  int64_t next_number() { return ++numbers_; }

  const Fixed& fixed() const { return fixed_; }
  const Values& inputs() const { return inputs_; }
  const std::vector<lang::Guard>& guards() const { return guards_; }
  const std::vector<Premise>& premises() const { return premises_; }
  const Tensors& pinned() const { return pinned_; }

 private:
  Tensors sample_, pinned_;
  Fixed fixed_;
  bool fixes_sizes_ = false;
  std::vector<Level> levels_ = {Level{}};
  int64_t numbers_ = 0;
  lang::Substitution sampled_sizes_;
  Values inputs_;
  std::vector<lang::Guard> guards_;
  std::vector<Premise> premises_;
};

/// Gives new nodes on this thread an origin, while it lives.
class OriginScope {
 public:
  explicit OriginScope(std::shared_ptr<const Origin> origin);
  explicit OriginScope(Origin origin) : OriginScope(std::make_shared<Origin>(std::move(origin))) {}
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

  static const std::shared_ptr<const Origin>& current();

 private:
  std::shared_ptr<const Origin> outer_;
};

/// `message`, after the current origin if there is one.
std::string located(const std::string& message);

/// Whether `a == b`: by proof, else by the sample, else `likely`. The last two leave a guard.
bool decide_equal(const Index& a, const Index& b, bool likely = true);
/// Whether `a <= b`, in the same way.
bool decide_at_most(const Index& a, const Index& b, bool likely = true);

/// Whether `a == b` follows from the guards so far. It leaves none.
bool are_known_equal(const Index& a, const Index& b);

/// A size as a constant: its own, or else the sample's, with a guard or, if it is computed, a
/// premise. May throw `NeedsSample`.
int64_t specialise(const Index& size);

}  // namespace cinter::hlir
