#pragma once

#include "lang/loops/loop_ir.h"

namespace cinter::lang {

/// A stage, divided between isl and the register tile. To isl, a whole tile is one statement.
class TiledStage {
 public:
  /// Its first `shared` loops hold other stages too, and so stay loops.
  TiledStage(Stage stage, size_t shared, int vector_bytes);

  /// The loops that isl generates.
  const std::vector<Loop>& loops() const { return stage_.loops; }
  /// The guards on them, none of which mentions the tile.
  const std::vector<Index>& guards() const { return stage_.guards; }

  /// The statement at one point of `loops()`: a full tile, or smaller ones at the edges.
  Block instantiate(Substitution& at) const;

 private:
  /// A loop of the tile, and how many of its iterations the guards leave.
  struct Side {
    Loop loop;
    Index count;
    /// Every short count is this one.
    std::optional<int64_t> tail;
  };

  void take_tile_loops();
  void absorb_reduction_loops(size_t shared);
  Block cover(std::span<const Side> sides, const Tile& tile) const;
  Block cover_tiers(std::span<const Side> sides, const Tile& tile) const;
  Block cover_lanes(const Side& side, const Tile& tile) const;

  Stage stage_;
  std::vector<Side> sides_;
  int width_;
};

}  // namespace cinter::lang
