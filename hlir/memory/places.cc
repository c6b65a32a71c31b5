#include "hlir/memory/places.h"

#include <cmath>

namespace cinter::hlir {
namespace {

using lang::Place;

/// The free slot that is nearest in size, and of those the one freed last, which is still in cache.
size_t take_slot(lang::Module& module, std::vector<size_t>& free, const Index& bytes) {
  const auto distance = [&](size_t slot) {
    const double ratio = (lang::estimate(module.slots[slot].front(), lang::kTypicalSize) + 1) /
                         (lang::estimate(bytes, lang::kTypicalSize) + 1);
    return std::round(std::abs(std::log2(ratio)));
  };
  if (free.empty()) {
    module.slots.push_back({bytes});
    return module.slots.size() - 1;
  }
  const size_t slot = *std::ranges::min_element(free.rbegin(), free.rend(), {}, distance);
  std::erase(free, slot);
  std::vector<Index>& tenants = module.slots[slot];
  const auto holds = [&](const Index& other) { return lang::provably_nonnegative(other - bytes); };
  if (std::ranges::none_of(tenants, holds)) {
    std::erase_if(tenants,
                  [&](const Index& other) { return lang::provably_nonnegative(bytes - other); });
    tenants.push_back(bytes);
  }
  return slot;
}

}  // namespace

void Places::place(const Buffer& buffer, Place where) {
  places_.insert_or_assign(owner_of(buffer), where);
}

void Places::place(const Buffer& buffer, Tensor constant) {
  constants_.emplace(buffer.node(), std::move(constant));
}

void Places::share(const Buffer& buffer, const Buffer& owner) {
  if (const auto own = places_.extract(buffer.node()))
    places_.emplace(owner_of(owner), own.mapped());
  owners_.emplace(buffer.node(), owner_of(owner));
}

bool Places::is_placed(const Buffer& buffer) const {
  return places_.contains(owner_of(buffer)) || constants_.contains(buffer.node());
}

const Tensor* Places::constant_in(const Buffer& buffer) const {
  const auto found = constants_.find(buffer.node());
  return found == constants_.end() ? nullptr : &found->second;
}

BufferKey Places::owner_of(const Buffer& buffer) const {
  const auto found = owners_.find(buffer.node());
  return found == owners_.end() ? buffer.node() : found->second;
}

void Places::assign(const std::vector<std::vector<Buffer>>& arguments, lang::Module& module) {
  std::map<BufferKey, size_t> last_use;
  for (size_t c = 0; c < arguments.size(); ++c) {
    for (const Buffer& buffer : arguments[c]) last_use[owner_of(buffer)] = c;
  }
  std::vector<size_t> free;
  for (size_t c = 0; c < arguments.size(); ++c) {
    const auto keys = transformed(arguments[c], [&](const Buffer& b) { return owner_of(b); });
    for (const BufferKey& key : keys) {
      if (!places_.contains(key)) {
        if (const auto constant = constants_.find(key); constant != constants_.end()) {
          places_[key] = {Place::Kind::constant, module.constants.size()};
          module.constants.push_back(constant->second);
        } else {
          const Index bytes = lang::upper_bound(key->elements) * size_of(key->dtype);
          places_[key] = {Place::Kind::workspace, take_slot(module, free, bytes)};
        }
      }
      module.calls[c].buffers.push_back(places_[key]);
    }
    for (const BufferKey& key : keys) {
      const Place& place = places_[key];
      const bool ends = place.kind == Place::Kind::workspace && last_use[key] == c;
      if (ends && !contains(free, place.number)) free.push_back(place.number);
    }
  }
}

}  // namespace cinter::hlir
