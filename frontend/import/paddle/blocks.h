// Rewrites of a program's ops, before any is traced.
#pragma once

#include "frontend/formats/paddle_file.h"

namespace cinter::paddle {

using Names = std::set<std::string>;

/// Adds the variables in one kind of slot, of an op and of all ops in its blocks.
void collect(const formats::PaddleOp& op, formats::PaddleOp::Slots formats::PaddleOp::* slots,
             Names& names);

/// A ProgramDesc spells an `if` as a `conditional_block` for each side, and then a `select_input`
/// for each result. This makes one op of them.
void join_branches(formats::PaddleBlock& block);

/// Drops the ops that the outputs do not need, so that a model can be run up to one that is
/// missing. The slot Out of a loop or a branch gets the variables that it has to carry.
void prune(formats::PaddleBlock& block, const std::vector<std::string>& outputs);

}  // namespace cinter::paddle
