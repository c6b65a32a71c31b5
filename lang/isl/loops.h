#pragma once

#include "lang/loops/tile.h"

namespace cinter::lang {

/// The loops that visit the points which the stages' guards leave. Throws `ScheduleError`, which
/// names the `kernel`, if isl gives up.
Block scan_domains(std::vector<TiledStage> stages, const std::string& kernel);

}  // namespace cinter::lang
