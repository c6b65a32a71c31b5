#include "lang/loops/module.h"

#include <cctype>
#include <cmath>

namespace cinter::lang {

void ModuleBuilder::place(const Buffer& buffer, Place where) {
  places_.insert_or_assign(owner_of(buffer), where);
}

void ModuleBuilder::place(const Buffer& buffer, Tensor constant) {
  constants_.emplace(buffer.node(), std::move(constant));
}

void ModuleBuilder::share(const Buffer& buffer, const Buffer& owner) {
  if (const auto own = places_.extract(buffer.node()))
    places_.emplace(owner_of(owner), own.mapped());
  owners_.emplace(buffer.node(), owner_of(owner));
}

bool ModuleBuilder::is_placed(const Buffer& buffer) const {
  return places_.contains(owner_of(buffer)) || constants_.contains(buffer.node());
}

const Tensor* ModuleBuilder::constant_in(const Buffer& buffer) const {
  const auto found = constants_.find(buffer.node());
  return found == constants_.end() ? nullptr : &found->second;
}

ModuleBuilder::Key ModuleBuilder::owner_of(const Buffer& buffer) const {
  const auto found = owners_.find(buffer.node());
  return found == owners_.end() ? buffer.node() : found->second;
}

Call& ModuleBuilder::add_kernel(std::string label, Nest nest, const Index& threads) {
  const PreparedNest prepared(std::move(nest));
  const auto [entry, is_new] =
      kernel_numbers_.emplace(fingerprint(prepared), module_.kernels.size());
  const size_t number = entry->second;
  if (is_new) {
    const auto word_end = std::ranges::find_if_not(
        label, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    const std::string name = fmt::format("k{}_{}", number, std::string(label.begin(), word_end));
    module_.kernels.push_back(generate_loops(name, prepared, vector_bytes_));
  }
  return add_call({CallKernel{number, threads}, {}, prepared.parameters.sizes, 0, std::move(label)},
                  prepared.parameters.buffers);
}

Call& ModuleBuilder::add_call(Call call, std::vector<Buffer> buffers) {
  arguments_.push_back(std::move(buffers));
  return module_.calls.emplace_back(std::move(call));
}

/// The free slot that is nearest in size, and of those the one freed last, which is still in cache.
size_t ModuleBuilder::take_slot(std::vector<size_t>& free, const Index& bytes) {
  const auto distance = [&](size_t slot) {
    const double ratio = (estimate(module_.slots[slot].front(), kTypicalSize) + 1) /
                         (estimate(bytes, kTypicalSize) + 1);
    return std::round(std::abs(std::log2(ratio)));
  };
  if (free.empty()) {
    module_.slots.push_back({bytes});
    return module_.slots.size() - 1;
  }
  const size_t slot = *std::ranges::min_element(free.rbegin(), free.rend(), {}, distance);
  std::erase(free, slot);
  std::vector<Index>& tenants = module_.slots[slot];
  const auto holds = [&](const Index& other) { return provably_nonnegative(other - bytes); };
  if (std::ranges::none_of(tenants, holds)) {
    std::erase_if(tenants, [&](const Index& other) { return provably_nonnegative(bytes - other); });
    tenants.push_back(bytes);
  }
  return slot;
}

Module ModuleBuilder::finish() && {
  std::map<Key, size_t> last_use;
  for (size_t c = 0; c < arguments_.size(); ++c) {
    for (const Buffer& buffer : arguments_[c]) last_use[owner_of(buffer)] = c;
  }
  std::vector<size_t> free;
  for (size_t c = 0; c < arguments_.size(); ++c) {
    const auto keys = transformed(arguments_[c], [&](const Buffer& b) { return owner_of(b); });
    for (const Key& key : keys) {
      if (!places_.contains(key)) {
        if (const auto constant = constants_.find(key); constant != constants_.end()) {
          places_[key] = {Place::Kind::constant, module_.constants.size()};
          module_.constants.push_back(constant->second);
        } else {
          const Index bytes = upper_bound(key->elements) * size_of(key->dtype);
          places_[key] = {Place::Kind::workspace, take_slot(free, bytes)};
        }
      }
      module_.calls[c].buffers.push_back(places_[key]);
    }
    for (const Key& key : keys) {
      const Place& place = places_[key];
      const bool ends = place.kind == Place::Kind::workspace && last_use[key] == c;
      if (ends && !contains(free, place.number)) free.push_back(place.number);
    }
  }
  return std::move(module_);
}

}  // namespace cinter::lang
