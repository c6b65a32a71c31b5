// The loop IR: what a schedule lowers to, and what a back end reads.
#pragma once

#include "lang/expr/stage.h"

namespace cinter::lang {

struct Statement;
using Block = std::vector<Statement>;

struct For {
  Index variable;
  Index begin, end;
  int64_t step = 1;
  /// Serial, parallel or unrolled.
  LoopKind kind = LoopKind::serial;
  /// In a parallel loop, the symbol for the first thread of those that run this iteration.
  Index worker;
  std::vector<Let> lets = {};
  /// See `Loop::enters`.
  std::optional<Index> enters = std::nullopt;
  Block body;
};

struct If {
  Expr condition;
  Block then, otherwise;
};

/// Stores that run on registers, for every combination of a few tiers and vector lanes.
struct Tile {
  struct Tiers {
    Index variable;
    Index first;
    /// From 1 up to `most`. Only a tile with reductions may leave it open.
    Index count;
    int64_t most;
    /// Every count below `most` is this one.
    std::optional<int64_t> tail = std::nullopt;
  };
  struct Lanes {
    Index variable;
    Index first;
    /// A constant may fill several vectors. An open count fills one at most. The rest is masked.
    Index count;
  };

  std::optional<Tiers> tiers;
  std::optional<Lanes> lanes;
  /// Lanes per vector.
  int width;
  bool vector_reductions;
  std::vector<Store> stores;
  std::vector<Load> prefetches;
};

/// How many of a tile's vectors a back end computes side by side, to hide their latencies.
constexpr int interleaved_vectors(int vector_registers) { return vector_registers / 8; }
/// So many hide them fully, which pays even if some constants must then leave their registers.
constexpr int kChains = 4;

/// Up to this stride, moving the whole stretch and shuffling beats a gather or a scatter.
constexpr int64_t kMaxShuffledStride = 4;

/// So many tiers of a tile that lie side by side in memory are loaded together and transposed.
constexpr int kTransposedTiers = 4;

struct Statement {
  std::variant<For, If, Tile> what;
};

/// The open size that stands for the most threads that a run may use.
Index thread_limit();

/// What a kernel is given, in the order in which it first uses them.
struct Parameters {
  std::vector<Buffer> buffers;
  std::vector<Index> sizes;
  /// The element of each buffer that its pointer points at. Kernels that differ only in where
  /// their slices start are then equal.
  std::vector<int64_t> origins;
};

/// One generated function.
struct LoopKernel {
  std::string name;
  Parameters parameters;
  std::vector<Buffer> written;
  /// The messages of the checks in it.
  std::vector<std::string> checks;
  Block body;

  std::string str() const;
};

bool has_parallel_loop(const Statement& statement);
bool has_parallel_loop(const Block& block);

/// Gives each thread its own copy of the locals inside parallel loops, and drops the loops that run
/// once.
struct PreparedNest {
  explicit PreparedNest(Nest nest);

  std::vector<Stage> stages;
  Parameters parameters;
};

LoopKernel generate_loops(std::string name, const PreparedNest& nest, int vector_bytes);

/// For `generate_loops`: the symbol that the locals of a parallel loop are indexed by.
Index worker_of(const Loop& loop);

}  // namespace cinter::lang
