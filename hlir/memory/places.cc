#include "hlir/memory/places.h"

#include <cmath>

namespace cinter::hlir {
namespace {

using lang::Place;

/// Takes the free one that is nearest in size, and of those the one freed last, which is still in
/// cache. `sizes` has those of its tenants.
size_t take_nearest(std::vector<std::vector<Index>>& sizes, std::vector<size_t>& free,
                    const Index& bytes) {
  const auto distance = [&](size_t slot) {
    const double ratio = (lang::estimate(sizes[slot].front(), lang::kTypicalSize) + 1) /
                         (lang::estimate(bytes, lang::kTypicalSize) + 1);
    return std::round(std::abs(std::log2(ratio)));
  };
  if (free.empty()) {
    sizes.push_back({bytes});
    return sizes.size() - 1;
  }
  const size_t slot = *std::ranges::min_element(free.rbegin(), free.rend(), {}, distance);
  std::erase(free, slot);
  std::vector<Index>& tenants = sizes[slot];
  const auto holds = [&](const Index& other) { return lang::provably_nonnegative(other - bytes); };
  if (std::ranges::none_of(tenants, holds)) {
    std::erase_if(tenants,
                  [&](const Index& other) { return lang::provably_nonnegative(bytes - other); });
    tenants.push_back(bytes);
  }
  return slot;
}

Index bytes_for(const BufferKey& buffer) {
  return lang::room_for(buffer->elements) * size_of(buffer->dtype);
}

bool needs_reserve(const Place& place, const lang::Module& module) {
  return place.kind == Place::Kind::block ||
         (place.kind == Place::Kind::output &&
          lang::is_computed_shape(module.output_shapes[place.number]));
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

void Places::regrow(const Buffer& buffer, const Buffer& owner) {
  regrown_.insert(owner_of(buffer));
  owners_.emplace(owner_of(buffer), owner_of(owner));
}

void Places::place_in_block(const Buffer& buffer) { in_blocks_.insert(owner_of(buffer)); }

bool Places::is_placed(const Buffer& buffer) const {
  return places_.contains(owner_of(buffer)) || constants_.contains(buffer.node()) ||
         pinned_.contains(buffer.node());
}

const Tensor* Places::constant_in(const Buffer& buffer) const {
  const auto found = constants_.find(buffer.node());
  return found == constants_.end() ? nullptr : &found->second;
}

BufferKey Places::owner_of(const Buffer& buffer) const {
  BufferKey key = buffer.node();
  while (owners_.contains(key)) key = owners_.at(key);
  return key;
}

void Places::assign(const std::vector<std::vector<Buffer>>& arguments, lang::Module& module) {
  std::map<BufferKey, size_t> last_use;
  for (size_t c = 0; c < arguments.size(); ++c) {
    for (const Buffer& buffer : arguments[c]) last_use[owner_of(buffer)] = c;
  }
  std::map<Place::Kind, std::vector<size_t>> free;
  std::vector<std::vector<Index>> blocks;
  const auto new_place = [&](const BufferKey& key) -> Place {
    if (const auto constant = constants_.find(key); constant != constants_.end()) {
      module.constants.push_back(constant->second);
      return {Place::Kind::constant, module.constants.size() - 1};
    }
    const Index bytes = bytes_for(key);
    if (!in_blocks_.contains(key) && !lang::is_computed(bytes))
      return {Place::Kind::workspace,
              take_nearest(module.slots, free[Place::Kind::workspace], bytes)};
    const size_t block = take_nearest(blocks, free[Place::Kind::block], bytes);
    module.blocks = blocks.size();
    return {Place::Kind::block, block};
  };
  std::set<BufferKey> reserved;
  for (size_t c = 0; c < arguments.size(); ++c) {
    lang::Call& call = module.calls[c];
    for (const Buffer& buffer : arguments[c]) {
      const BufferKey owner = owner_of(buffer);
      if (!places_.contains(owner)) places_[owner] = new_place(owner);
      const Place& place = call.buffers.emplace_back(places_[owner]);
      BufferKey sized = buffer.node();
      while (sized != owner && !regrown_.contains(sized)) sized = owners_.at(sized);
      if (needs_reserve(place, module) && reserved.insert(sized).second)
        call.reserves.push_back({place, bytes_for(sized), sized != owner});
    }
    for (const Buffer& buffer : arguments[c]) {
      const auto& [kind, number] = places_[owner_of(buffer)];
      if (last_use[owner_of(buffer)] == c && !contains(free[kind], number))
        free[kind].push_back(number);
    }
  }
}

}  // namespace cinter::hlir
