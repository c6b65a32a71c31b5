// Every number that planning is tuned by. Each group names the benchmarks that judge it.
#pragma once

#include <cstdint>

namespace cinter::hlir {

struct CostTable {
  // Cycles for one vector, where a plain operation, load or store takes 1. `math`, `reduce`.
  int function = 12;
  int division = 6;
  int check = 4;
  int combining_lanes = 8;

  // Cycles for a vector whose elements lie apart, or for each of its lanes. `elementwise`.
  double shuffled_load = 3;
  double gathered_lane = 2;
  double transposed_lane = 0.5;
  double scattered_lane = 3;
  /// A load from panels that each run fills. A constant's panels are the better vector.
  double copied_load = 1.25;
  /// A store that needs another layout than row-major, which readers are likelier to want.
  double relaid_store = 1.5;

  // A step of a register tile, in multiply-adds. `fc_mish`, `gru`.
  double load_from_l2 = 3;
  double issuing_a_load = 0.25;
  double loop_overhead = 1;
  /// From a sum to its activation, which only a wider tile hides.
  double function_latency = 120;
  /// Widening a vector of packed weights, and the registers that their masks and scales take.
  int unpacking = 2;
  int unpacking_registers = 3;
  /// A dot instruction needs no casts and no slow 32-bit product. Divides its time, as its group
  /// does.
  int integer_dot = 3;
  /// Without a tile, a product loads both its operands. A factor on its time.
  int untiled_product = 2;

  // Sizes that only a run knows. `fc_mish`, `gru`.
  /// The share of lanes in use.
  double open_lanes_used = 0.85;
  /// Such a loop is often a batch of one, so as tiers it ranks like a constant one of this length.
  double open_tiers = 3.5;
  /// The same for a loop over streams, which is long but may have a tail. `streams`.
  double stream_tiers = 12;
  /// Constant loops from this length on are equally good tiers.
  double ample_tiers = 16;
  /// A tile's time for a batch of one counts this much beside its time for each row of a long one.
  double batch_of_one = 0.25;

  // Threads. `threads`.
  /// The cycles that pay for one more. Two start to win at twice this.
  int64_t cycles_per_thread = 8000;
  /// The same for each barrier in a step of a scan.
  int64_t step_cycles_per_thread = 2000;
  /// The cycles that a load or a store adds to that work.
  int access = 2;
  /// Divides the work of a sum of integer products, in which each term is two casts and a product.
  int integer_terms = 8;
  /// Divides the work of a stage without products, whose data would go from core to core.
  int moving_data = 2;
  /// Parallel loops of this many iterations divide evenly enough, so no more join them.
  int64_t enough_iterations = 64;
  /// A long elementwise loop is shared in pieces of this many elements.
  int64_t elements_per_piece = 2048;
  /// From this many vectors on, two threads share a loop's panels, which should then halve evenly.
  int64_t shared_vectors = 6;
  /// The share of the larger half's excess that is added to a tile's time.
  double uneven_halves = 0.25;
  /// The share that is added for a short last panel, which doubles the code.
  double short_panel = 0.04;

  // Caches. `fc_mish`, `softmax`.
  /// From this many reads of each element on, it pays to copy a strided operand into panels.
  double reuse_worth_a_copy = 8;
  /// The share of L2 that panels may take as the inner loop, where threads would share lines.
  double panels_in_l2 = 0.25;
  /// The share of L1 for a block of fibres, whose few buffers and the next one's must stay there.
  double fibres_in_l1 = 0.125;
  /// Weights of this many bytes are fetched ahead, each panel during so many tiles before it.
  double cold_weight_bytes = 1 << 19;
  int64_t tiles_per_prefetch = 4;
  /// A panel of a larger share of L2 would be pushed out by the next.
  double prefetched_panel_in_l2 = 0.3;
  /// The elements that a fibre of an open length is taken to have.
  double open_fibre = 512;

  // Chains. The `block_` workloads.
  /// Bands are made of granules of this many rows, which every height of their tiles divides.
  int64_t rows_per_granule = 12;
  int64_t granules_per_band = 8;
  /// The shares of L2 for a band's results, and for the weights that each band reads again.
  double band_in_l2 = 0.4;
  double chain_weights_in_l2 = 1;
  /// A value of up to this share of L2 stays there without a chain.
  double small_value_in_l2 = 0.25;

  // Scans by channels. The report's `linear-scans`.
  /// The share of L1 for a block's state, which is there twice and beside its weights.
  double state_in_l1 = 0.25;
  /// The threads get up to so many shares, of no fewer channels unless there would be only one.
  int64_t shares_of_a_scan = 8, channels_per_share = 64;
  /// The steps whose products are computed together, and those that are fetched ahead.
  int64_t steps_per_chunk = 96, steps_ahead = 2;

  // Winograd's method, in multiply-adds. The `block_` workloads.
  /// For each channel that goes into or comes out of the product at a point.
  double winograd_transform = 10;
  /// Reading the weights takes as long as this many tiles.
  double winograd_weight_tiles = 3;
  /// It must be this much faster, and save this much to be worth the time to compile it.
  double winograd_gain = 1.25;
  double winograd_saving = 4e6;
  /// What an open size is taken to be in a signal, in an image, and in a step of a stream.
  double open_positions = 4096;
  double open_side = 512;
  double streamed_frames = 4;
  /// The same for the number of streams in one call. `streams`.
  double winograd_streams = 100;

  // Long sums. `crossover`.
  /// From a panel of this share of L2 on, the terms go in blocks.
  double long_panel_in_l2 = 1;
  int64_t fewest_terms_per_block = 256;
  int64_t rows_per_block = 128;

  // oneDNN. `crossover`.
  /// With a variable right operand it draws level from this many rows and elements of that on.
  int64_t onednn_rows = 256;
  int64_t onednn_operand_elements = 32768;
  /// AMX is asked from this many rows, terms and columns, and multiply-adds on. These follow from
  /// its tiles of 16 by 64 and oneDNN's overhead, and no benchmark has chosen them.
  int64_t amx_rows = 32;
  int64_t amx_width = 256;
  int64_t amx_multiply_adds = 8'000'000;
  /// Its own overhead makes a second thread pay later than in generated code.
  int64_t onednn_multiply_adds_per_thread = 384'000;
};
inline constexpr CostTable kCosts;

}  // namespace cinter::hlir
