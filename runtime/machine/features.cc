#include "runtime/machine/features.h"

namespace cinter::runtime {

Features host_features() {
  Features found = 0;
  for (const KnownFeature& each : kKnownFeatures) found |= each.host_has() ? each.feature : 0U;
  return found;
}

const NamedSet& named_set(Isa isa) {
  const NamedSet* found = kNamedSets.data();
  for (const NamedSet& set : kNamedSets) {
    if (isa == Isa::native ? host_has(set.features) : isa == set.isa) found = &set;
  }
  return *found;
}

}  // namespace cinter::runtime
