// Tensor arrays.
#include "frontend/import/paddle/variables.h"
#include "hlir/control/control.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::paddle {
namespace {

Value array_in(N n, const std::string& slot) {
  if (!is_list(n.input(slot))) fail<ShapeError>("input {} must be a tensor array", slot);
  return n.input(slot);
}

Index only_index(N n, const std::string& name) {
  const Indices all = n.indices(name);
  if (all.size() != 1) fail<ShapeError>("{} must be one number, not {}", name, all.size());
  return all[0];
}

Value import_write(N n) {
  const Value array = array_in(n, "Array");
  const Index position = only_index(n, "I");
  Value written = list_write(array, n.input("X"), position);
  if (position == list_length(array)) n.variables.tracing.last_items[written] = n.input("X");
  return written;
}

Value import_read(N n) {
  const Value array = array_in(n, "X");
  const Index position = only_index(n, "I");
  const auto& last_items = n.variables.tracing.last_items;
  const bool is_known = position == list_length(array) - 1 && last_items.contains(array);
  return is_known ? last_items.at(array) : list_at(array, position);
}

Values import_pop(N n) {
  const Value array = array_in(n, "X");
  const int64_t position = n.integer("index", -1);
  return {list_erase(array, position), list_at(array, position)};
}

Value import_to_tensor(N n) {
  return (n.flag("use_stack") ? list_stack : list_concat)(array_in(n, "X"), n.integer("axis", 0));
}

Index start_of_slice(N n) {
  if (n.has("axes") && n.integers("axes") != Ints{0})
    throw ShapeError("a tensor array has only the axis 0");
  return only_index(n, "starts");
}

Value import_slice(N n) {
  const Value array = array_in(n, "Input");
  const Dim length = list_length(array);
  const auto clamped = [&](const Index& given) {
    const Index bound = max(min(given, kEndless), -kEndless);
    return named_size(min(bound + is_below(bound, 0) * length, length));
  };
  const Dim start = clamped(start_of_slice(n));
  const Dim count = named_size(clamped(only_index(n, "ends")) - start);
  // Separate items may differ in rank, and need no loop.
  constexpr int64_t kMaxSeparate = 256;
  if (const auto known = count.constant(); known && *known <= kMaxSeparate) {
    Values items;
    while (std::ssize(items) < *known) items.push_back(list_at(array, start + std::ssize(items)));
    return list_of(items);
  }
  return loop({{}, {list_of({})}}, count, [&](const Dim& counter, const Values& states) {
    return Iteration{{}, {list_append(states[0], list_at(array, start + counter))}};
  })[0];
}

}  // namespace

Entries array_operators() {
  constexpr std::string_view kBounds =
      "Input StartsTensor:starts StartsTensorList:starts EndsTensor:ends EndsTensorList:ends";
  constexpr std::string_view kSlice = "axes starts ends decrease_axis infer_flags";
  return {
      // The first item decides the dtype.
      {"create_array", "", "Out", "dtype", [](N) { return list_of({}); }},
      {"write_to_array", "Array X I", "Out", "", import_write, "Array"},
      {"read_from_array", "X I", "Out", "", import_read, "X"},
      {"lod_array_length", "X", "Out", "",
       [](N n) { return sizes_tensor({list_length(array_in(n, "X"))}); }, "X"},
      {"array_pop", "X", "Rest Out", "index", import_pop, "X"},
      {"tensor_array_to_tensor", "X", "Out", "axis use_stack", import_to_tensor, "X"},
      {"slice_array", kBounds, "Out", kSlice, import_slice, "Input"},
      // As in Paddle, the start alone picks the item.
      {"slice_array_dense", kBounds, "Out", kSlice,
       [](N n) { return list_at(array_in(n, "Input"), start_of_slice(n)); }, "Input"},
  };
}

}  // namespace cinter::paddle
