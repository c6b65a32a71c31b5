// Expressions and register tiles as IR.
#pragma once

#include <map>
#include <tuple>

#include "backends/llvm/memory.h"
#include "lang/expr/dot_instructions.h"
#include "lang/loops/loop_ir.h"

namespace cinter::backends {

std::vector<lang::Expr> outermost_reductions(std::span<const lang::Expr> roots);

/// Emits expressions at the insertion point of one function.
///
/// A tile is a grid of points: tiers by vectors. A node is emitted once for each point that it can
/// tell apart, and as a scalar if it does not depend on the lanes. So in a contraction, one load of
/// weights serves every tier and one broadcast serves every vector.
class Evaluator {
 public:
  /// `frame` is where failed checks are reported.
  Evaluator(Builder& b, Value* frame) : b_(b), frame_(frame) {}

  void bind(const Index& symbol, Value* value, int64_t offset = 0);
  /// `pointer` points at element `origin`.
  void bind(const lang::Buffer& buffer, Value* pointer, int64_t origin);

  /// Says that other threads write the buffer while this function runs.
  void note_shared(const lang::Buffer& buffer) { shared_.push_back(buffer); }

  Value* evaluate(const lang::Expr& expr);
  void run(const lang::Tile& tile);

 private:
  struct Point {
    int tier = 0;
    int vector = 0;
    auto operator<=>(const Point&) const = default;
  };
  /// The constant part is kept apart, so that it can end up in an address's displacement.
  struct Sum {
    Value* value = nullptr;
    int64_t offset = 0;
  };
  /// A symbol's value, and how many were bound before it.
  struct Binding {
    Sum value;
    int64_t serial;
  };
  /// A term of an index. The factor that changes most often comes last.
  struct Product {
    int64_t coefficient;
    llvm::SmallVector<std::pair<int64_t, const lang::Atom*>, 4> factors;
  };
  struct Accumulator {
    lang::Expr reduction;
    Point point;
  };
  /// A loop over reductions of the same extents, with an accumulator for each at each point.
  struct Pass {
    std::vector<Accumulator> accumulators;
    /// Copies of the accumulators that take turns, to hide the latency of an addition.
    int chains;
    bool in_lanes;
    /// One dot instruction sums the whole of the last axis.
    bool in_groups;
    /// The last axis runs over the fields of a byte, which then share its load.
    bool is_unrolled;
    /// The innermost axis that is a loop.
    size_t inner;
  };
  class Scope;

  Value* value_of(const lang::Expr& expr, Point point);
  Value* compute(const lang::Expr& expr, Point point);
  Value* load_element(const lang::Expr& expr, Point point);
  Value* checked(const lang::Check& bounds, Value* value, Point point);
  Point distinct(const lang::Expr& expr, Point point) const;
  Value* known(const lang::Expr& expr, Point point) const;

  /// With `lane_zero`, the lane variable stands for its first lane alone.
  Sum sum_of(const Index& index, Point point, bool lane_zero);
  Sum sum_of(std::span<Product> products, Point point, bool lane_zero);
  Sum atom_of(const lang::Atom& atom, Point point, bool lane_zero);
  Value* compound(const lang::Atom& atom, Point point, bool lane_zero);
  Value* total(const Sum& sum);
  Value* index_of(const Index& index, Point point, bool lane_zero = false);
  Address address_of(const lang::Buffer& buffer, const Index& position, Point point);
  ActiveLanes lanes_at(Point point) const;
  /// Whether the tile takes what is left of an open number of lanes.
  bool is_edge() const { return lane_ && !vectors_[0].count; }

  // In tiles.cc.
  void sort_prefetches(std::span<const lang::Load> all, std::span<const lang::Expr> reductions);
  std::vector<Point> points() const;
  int overlapping(const lang::Tile& tile) const;
  /// Computes and stores the values, once their reductions are known.
  void finish(const lang::Tile& tile);
  void run_in_two_steps(const lang::Tile& tile, std::span<const lang::Expr> reductions,
                        int64_t at_once, bool may_be_full);

  // In reductions.cc.
  /// Computes the outermost reductions in `roots` at `points`, for `value_of` to find.
  void reduce_within(std::span<const lang::Expr> roots, std::span<const Point> points);
  void reduce_together(std::span<const lang::Expr> reductions, std::span<const Point> points);
  IrValues reduce_from(const Pass& pass, size_t axis, IrValues values);
  IrValues reduce_last_axis(const Pass& pass, Value* extent, IrValues values);
  void accumulate(const Pass& pass, Sum position, Value* count, std::span<Value*> values);

  void prefetch_shared(const Pass& pass);
  const lang::DotInstruction* dot_for(const lang::Expr& reduction) const;
  Value* group_of(const lang::Expr& factor, int group, Point point);

  Builder& b_;
  Value* frame_;
  std::unordered_map<lang::SymbolId, Binding> symbols_;
  int64_t bindings_ = 0;
  std::map<const lang::BufferNode*, Sum> buffers_;
  std::vector<lang::Buffer> shared_;

  /// The values that are valid at the insertion point.
  using Key = std::pair<std::shared_ptr<const lang::ExprNode>, Point>;
  std::vector<std::map<Key, Value*>> scopes_;
  /// The nodes under which those of divisions, minima and maxima are kept.
  std::unordered_map<uint64_t, lang::Expr> compounds_;
  std::optional<Index> tier_, lane_;
  int64_t tier_count_ = 1;
  /// The value that a variable was last given at run time. Reductions that share a loop each have
  /// their own variable for it, and share their loads only if their addresses are built alike.
  Value* innermost_ = nullptr;
  std::vector<ActiveLanes> vectors_;
  int reduction_width_ = 1;
  /// Of the tile: for its epilogue, and for each step of a reduction.
  std::vector<lang::Load> prefetches_;
  std::vector<std::pair<lang::Expr, lang::Load>> step_prefetches_;
};

/// Forgets, at its end, the values that were emitted during its life.
class Evaluator::Scope {
 public:
  explicit Scope(Evaluator& owner) : owner_(owner) { owner_.scopes_.emplace_back(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { owner_.scopes_.pop_back(); }

 private:
  Evaluator& owner_;
};

}  // namespace cinter::backends
