// Moving work into and out of the step of a scan.
#pragma once

#include "hlir/ops/scan.h"

namespace cinter::hlir {

/// Values of a step, computed outside it for `rows` rows at once. Each binding says what one of the
/// step's values is there.
Values over_rows(const Scan& scan, const Values& values,
                 const std::vector<ScanOperands::Binding>& bindings, const Dim& rows);

/// A scan like `how`, whose step computes `results` from the parameters in `given`. An input there
/// may stand for any value of the step, which is then read instead of computed. Inputs that nothing
/// reads are dropped.
Values rebuild_scan(const Scan& how, ScanOperands given, const Values& results);

/// The results of a scan whose products that need no state are computed before it, for all rows at
/// once. Nothing if it has no such product.
Values hoist_products(const NodePtr& node);

}  // namespace cinter::hlir
