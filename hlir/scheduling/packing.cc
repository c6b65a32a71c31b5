#include "hlir/scheduling/packing.h"

#include <bit>
#include <numeric>

#include "lang/commands/definitions.h"
#include "lang/index/tabulate.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

using lang::Axis;
using lang::Buffer;
using lang::Expr;
using lang::Read;
using lang::Stage;

/// One operand as [loops..., panel, reductions..., column in the panel]. The halves of a pair of
/// bf16 lie next to each other, inside the column.
class Panels {
 public:
  Panels(const Stage& stage, const Read& read, const Axis& lanes, int64_t columns)
      : source_(read.load), lanes_(lanes), columns_(columns) {
    const Index address = source_.address();
    for (const lang::Loop& loop : stage.loops) {
      if (loop.axis != lanes && mentions(address, loop.axis)) axes_.push_back(loop.axis);
    }
    outer_ = std::ssize(axes_);
    for (const Axis& axis : read.around) {
      if (axis != lanes && mentions(address, axis)) axes_.push_back(axis);
    }
    ends_in_pair_ = source_.buffer.dtype() == DType::bf16 && read.around.size() > 1 &&
                    std::ssize(axes_) > outer_ && axes_.back().extent() == 2;
  }

  /// The address depends on nothing but axes with fixed extents, and the copy would be no larger.
  bool is_possible(bool needs_constants) const {
    bool possible = true;
    double elements = 1;
    for (const Axis& axis : all_axes()) {
      const Index& extent = axis.extent();
      possible = possible && (needs_constants ? extent.constant().has_value()
                                              : lang::upper_bound(extent) == extent);
      elements *= lang::estimate(extent, kTypicalSize);
    }
    lang::for_each_atom(source_.address(), [&](const lang::Atom& atom) {
      const bool is_size =
          atom->kind == lang::AtomNode::Kind::symbol && !contains(all_axes(), lang::index_of(atom));
      possible = possible && !atom->data && !(is_size && needs_constants);
    });
    return possible &&
           elements <= 2 * lang::estimate(source_.buffer.node()->elements, kTypicalSize);
  }

  Expr pack_now(const Tensor& constant, lang::ModuleBuilder& module) const {
    const Buffer packed = make_buffer(true);
    const int64_t slack = runtime::kAlignment;  // For `BufferNode::padded`.
    Tensor tensor(constant.dtype(), {lang::offset_of(packed.node()->elements) + slack});
    // The lanes as two axes, so that both addresses are linear. The last panel may be short.
    const int64_t whole = lang::offset_of(lanes_.extent()) / columns_;
    const int64_t rest = lang::offset_of(lanes_.extent()) % columns_;
    for (const auto& [first, panels, width] :
         {std::array<int64_t, 3>{0, whole, columns_}, {whole, 1, rest}}) {
      const Axis panel("panel", panels);
      const Axis column("column", width);
      lang::Grid grid;
      grid.add_axis(panel, panels);
      for (const Axis& axis : axes_) grid.add_axis(axis, lang::offset_of(axis.extent()));
      grid.add_axis(column, width);
      const Index from =
          lang::Substitution().bind(lanes_, (first + panel) * columns_ + column)(source_.address());
      lang::move_elements(constant, grid.tabulate(from), tensor,
                          grid.tabulate(address_of(packed, subscripts(first + panel, column))));
    }
    module.place(packed, std::move(tensor));
    return read_from(packed);
  }

  Expr pack_in_each_run(std::vector<Stage>& copies) const {
    const Buffer packed = make_buffer(false);
    const Axis panel("panel", lang::ceil_div(lanes_.extent(), columns_));
    const Axis column("column", columns_);
    std::vector<Axis> order = axes_;
    order.insert(order.begin() + outer_, panel);
    order.push_back(column);
    Stage copy{loops_over(order),
               {{packed, subscripts(panel, column), source_.buffer.at(source_.indices)}}};
    copy.guards = {lanes_.extent() - 1 - lanes_};
    copy.substitute(lang::Substitution().bind(lanes_, panel * columns_ + column));
    unshare_loops(copy, 0);
    copies.push_back(std::move(copy));
    return read_from(packed);
  }

 private:
  std::vector<Axis> all_axes() const {
    std::vector<Axis> all = axes_;
    all.push_back(lanes_);
    return all;
  }

  std::vector<Index> subscripts(const Index& panel, const Index& column) const {
    std::vector<Index> all = as_indices(axes_);
    all.insert(all.begin() + outer_, panel);
    all.push_back(column);
    return all;
  }

  Buffer make_buffer(bool padded) const {
    Shape shape = transformed(axes_, [](const Axis& axis) { return axis.extent(); });
    shape.insert(shape.begin() + outer_, lang::ceil_div(lanes_.extent(), columns_));
    shape.emplace_back(columns_);
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (ends_in_pair_) std::swap(order.back(), order[order.size() - 2]);
    lang::BufferNode node =
        *lang::make_buffer(source_.buffer.name() + ".packed", source_.buffer.dtype(), shape, order)
             .node();
    node.padded = padded;
    return lang::make_buffer(std::move(node));
  }

  Expr read_from(const Buffer& packed) const {
    return packed.at(subscripts(lanes_ / columns_, lanes_ % columns_));
  }

  lang::Load source_;
  Axis lanes_;
  int64_t columns_;
  std::vector<Axis> axes_;
  ptrdiff_t outer_;
  bool ends_in_pair_;
};

/// One panel for a whole extent: full vectors, or the narrow one that holds it.
int64_t padded_extent(int64_t extent, int width) {
  return extent < width ? static_cast<int64_t>(std::bit_ceil<uint64_t>(extent))
                        : round_up(extent, width);
}

}  // namespace

std::vector<Stage> pack_operands(Stage& stage, const Tiling& tiling, lang::ModuleBuilder& module,
                                 bool may_copy) {
  std::vector<Stage> copies;
  std::vector<std::pair<lang::Load, Expr>> replacements;
  for (const Read& read : reads_of(stage)) {
    const bool reduced = !read.around.empty();
    if (!tiling.lanes && !(tiling.vector_reductions && reduced)) continue;
    const Axis& lanes = tiling.lanes ? stage.loops[*tiling.lanes].axis : read.around.back();
    const auto stride = lang::stride_along(read.load.address(), lanes);
    const bool in_tile = tiling.lanes && reduced;
    if (stride == 0 || (stride == 1 && !in_tile)) continue;
    int64_t columns = in_tile ? tiling.columns() : INT64_MAX;
    if (const auto extent = lanes.extent().constant())
      columns = std::min(columns, padded_extent(*extent, tiling.width));
    const Panels panels(stage, read, lanes, columns);
    if (const Tensor* constant = module.constant_in(read.load.buffer);
        constant != nullptr && panels.is_possible(true)) {
      replacements.emplace_back(read.load, panels.pack_now(*constant, module));
    } else if (may_copy && in_tile && stride != 1 &&
               reuse_of(stage, read.load) >= kReuseWorthACopy && panels.is_possible(false)) {
      replacements.emplace_back(read.load, panels.pack_in_each_run(copies));
    }
  }
  lang::Substitution redirect([&](const lang::Load& load) -> std::optional<Expr> {
    for (const auto& [original, packed] : replacements) {
      if (original.buffer == load.buffer && original.indices == load.indices) return packed;
    }
    return std::nullopt;
  });
  if (!replacements.empty()) stage.substitute(redirect);
  return copies;
}

}  // namespace cinter::hlir
