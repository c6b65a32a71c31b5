// Paddle 3's JSON programs, translated to the ops of a ProgramDesc.
#pragma once

#include "frontend/formats/paddle_file.h"

namespace cinter::formats {

/// Whether it starts as a JSON object does.
bool looks_like_pir(std::string_view text);

/// A value is named "%12" by its id, unless it is an input, an output or a parameter. What blocks
/// take and yield, and what ops change in place, becomes assignments to variables.
PaddleModel parse_pir(std::string_view text);

/// How a PIR op is spelled in a ProgramDesc. Each list has spaces between its names.
struct PirSpelling {
  std::string_view type;
  /// The slot of each operand. One that replaced an attribute has that attribute's name, and "-" is
  /// one that inference does not read.
  std::string_view operands = "X Y";
  /// Of the first results. The others are scratch.
  std::string_view results = "Out";
  /// The attributes that have another name, as "pir:desc".
  std::string_view renames = "";
  /// An attribute that the op's name implies.
  std::optional<std::pair<std::string, Attribute>> implied = {};
};

/// An op that is not listed keeps its name, and has the default slots.
PirSpelling spelling_of(std::string_view op);

}  // namespace cinter::formats
