#include "hlir/fusion/elements.h"

#include "hlir/fusion/stored.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::hlir {

void Elements::provide(const Value& x, Reader reader) {
  readers_.insert_or_assign(x, std::move(reader));
  computed_.clear();
}

void Elements::provide(const Value& x, const Buffer& buffer) {
  buffers_.insert_or_assign(x, buffer);
  provide(x, [buffer](const Indices& indices) { return buffer.at(indices); });
}

const Buffer& Elements::buffer_of(const Value& x) {
  if (const auto found = buffers_.find(x); found != buffers_.end()) return found->second;
  const Tensor& tensor = as<Constant>(x)->tensor;
  lang::BufferNode node =
      *lang::make_buffer(fmt::format("w{}", buffers_.size()), x.dtype(), x.shape()).node();
  node.small_pairs = lang::has_small_pairs(tensor);
  const Buffer buffer = lang::make_buffer(std::move(node));
  places_.place(buffer, tensor);
  return buffers_.emplace(x, buffer).first->second;
}

Expr Elements::at(const Value& x, const Indices& indices) {
  // No run gets here, but a copy of the operand might, since an empty buffer has strides of 0.
  if (contains(x.shape(), 0)) return Expr(Scalar(0).cast(x.dtype()));
  for (const auto& [where, expr] : computed_[x]) {
    if (where == indices) return expr;
  }
  const auto reader = readers_.find(x);
  Expr expr = reader != readers_.end() ? reader->second(indices) : compute(x, indices);
  computed_[x].emplace_back(indices, expr);
  return expr;
}

Expr Elements::compute(const Value& x, const Indices& indices) {
  if (as<Constant>(x) != nullptr) {
    const auto scalar = uniform_value(x);
    return scalar ? Expr(*scalar) : buffer_of(x).at(indices);
  }
  if (const auto* op = as<Iota>(x)) return op->map.apply(indices)[0];
  const Values& operands = x.node()->operands;
  Indices lookups;
  for (size_t n = 1; as<Gather>(x) != nullptr && n < operands.size(); ++n)
    lookups.push_back(as_index(at(operands[n], indices), std::nullopt));
  const OperandReads reads = operand_reads(*x.node(), indices, lookups);
  std::vector<Expr> in;
  for (size_t n = 0; n < operands.size(); ++n) in.push_back(at(operands[n], reads.at[n]));
  if (as<Reindex>(x) == nullptr) note_origin(x);
  if (const auto* op = as<Map>(x)) return apply(op->op, std::move(in), x.dtype());
  if (const auto* op = as<Reduce>(x)) return reduce(op->combine, reads.reduced, in[0]);
  if (const auto* op = as<Check>(x)) return check(in[0], op->bounds);
  if (as<Contraction>(x) != nullptr)
    return sum(reads.reduced, cast(in[0], x.dtype()) * cast(in[1], x.dtype()));
  CINTER_ASSERT(as<Reindex>(x) != nullptr || as<Gather>(x) != nullptr);
  return in[0];
}

Stage Elements::write(const Value& source, const Buffer& target,
                      const std::function<Indices(const Indices&)>& position) {
  const std::vector<Axis> axes = lang::axes_over(source.shape());
  const Indices point = transformed(
      axes, [](const Axis& axis) -> Index { return axis.extent() == 1 ? Index(0) : Index(axis); });
  return {loops_over(axes), {{target, position(point), at(source, point)}}};
}

Stage Elements::copy(const Value& x, const Buffer& target) {
  Stage stage = write(x, target, [](const Indices& point) { return point; });
  stage.stores[0].indices = stage.point();
  return stage;
}

std::vector<Stage> Elements::stages(const Value& x, const Buffer& target) {
  const Values& operands = x.node()->operands;
  std::vector<Stage> parts;
  if (is_joint(x)) {
    Stage& stage = parts.emplace_back(write(operands[0], target, std::identity()));
    const Indices point = stage.stores[0].indices;
    for (const Value& part : std::span(operands).subspan(1)) {
      Indices position = stage.stores.back().indices;
      Index& along = position[as<Concat>(x)->axis];
      along = along + part.dim(as<Concat>(x)->axis);
      stage.stores.push_back({target, std::move(position), at(part, point)});
    }
  } else if (const auto* concat = as<Concat>(x)) {
    Index start;
    for (const Value& part : operands) {
      parts.push_back(write(part, target, [&](Indices point) {
        point[concat->axis] = point[concat->axis] + start;
        return point;
      }));
      start = start + part.dim(concat->axis);
    }
  } else if (const auto* scatter = as<Scatter>(x)) {
    parts.push_back(copy(operands[0], target));
    Stage& updates = parts.emplace_back(write(operands[1], target, [&](const Indices& point) {
      const auto look_up = [&](const Value& positions) {
        return as_index(at(positions, point), std::nullopt);
      };
      return scatter->map.apply(point, transformed(std::span(operands).subspan(2), look_up));
    }));
    updates.combine = scatter->combine;
    if (!scatter->unique) updates.order = updates.point();
  } else {
    parts.push_back(copy(x, target));
  }
  note_origin(x);
  return parts;
}

void Elements::note_origin(const Value& x) {
  const auto& origin = x.node()->origin;
  if (origin && !contains(origins_, origin)) origins_.push_back(origin);
}

std::string Elements::take_label() {
  const auto parts = transformed(origins_, [](const auto& origin) {
    return origin->name.empty() ? origin->op : fmt::format("{} \"{}\"", origin->op, origin->name);
  });
  origins_.clear();
  return parts.empty() ? "copy" : join(parts);
}

std::string buffer_name(const Value& x, size_t number) {
  const std::string what = describe(x.node()->op);
  return fmt::format("{}{}", what.substr(0, what.find(' ')), number);
}

}  // namespace cinter::hlir
