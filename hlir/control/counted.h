// Loops whose number of iterations is known when they start.
#pragma once

#include "hlir/control/body.h"

namespace cinter::hlir {

/// How often a loop runs, if its body's condition only compares `counter` with limits that stay.
/// `entry` is the condition before the first iteration, and `enters` gives its truth.
std::optional<Dim> count_trips(const Value& entry, const std::function<Index()>& enters,
                               const Value& condition, const Body& body, const Dim& counter,
                               const std::optional<Dim>& most);

/// The last states of a counted loop as a scan, which hoists products and forks its threads once.
/// `body` is closed and has no effects. Nothing if it does what the step of a scan cannot.
std::optional<Values> as_scan(const Graph& body, const Values& initial, const Dim& counter,
                              const Dim& trips);

}  // namespace cinter::hlir
