// Options by name, for the interfaces that take them as text.
#pragma once

#include "cinter/model.h"

namespace cinter::frontend {

std::string_view name_of(Precision precision);
/// Throws `InputError`, with the choices.
Precision parse_precision(std::string_view name);

struct Settings {
  Options options;
  ReadOptions reading;

  /// The names and values are those of the command line. Each "output" adds one. Throws
  /// `InputError`, with the choices, for an unknown name or value.
  void set(std::string_view name, std::string_view value);
};

}  // namespace cinter::frontend
