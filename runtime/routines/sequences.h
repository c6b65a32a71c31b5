// The order in which a scan goes through a ragged batch.
//
// It takes one block of neighbouring sequences at a time, whose rows then stay in cache. In a block
// the longest come first, so those that are still running are always its first few.
#pragma once

#include "runtime/call/abi.h"

namespace cinter::runtime {

/// From the `ragged` benchmarks.
constexpr int64_t kSequencesPerBlock = 64;

/// What a step works on: row `kPosition` of `kRunning` sequences, from `kFirst` on in the order.
/// With each row it prefetches the one `kLead` further on, so a block brings in the next.
enum StepField : uint8_t { kFirst, kRunning, kPosition, kLead, kStepFields };

extern "C" {

/// Buffers: the offsets, the order, the fields of each step, and the number of steps, which is at
/// most that of the rows and the blocks together. Integers: the number of sequences. Each block
/// starts at an even step, since a state alternates between two places.
void cinter_order_sequences(Frame* frame, void* const* buffers, const int64_t* integers);
}

}  // namespace cinter::runtime
