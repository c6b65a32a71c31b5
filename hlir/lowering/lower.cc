#include "hlir/lowering/lower.h"

#include "hlir/fusion/chains.h"
#include "hlir/fusion/groups.h"
#include "hlir/fusion/scheduled_ops.h"
#include "hlir/fusion/stored.h"
#include "hlir/lowering/regions.h"
#include "hlir/lowering/scan.h"
#include "hlir/memory/in_place.h"
#include "hlir/memory/layouts.h"
#include "hlir/memory/margins.h"
#include "hlir/ops/custom.h"
#include "hlir/tracing/trace.h"

namespace cinter::hlir {
namespace {

using lang::Place;

bool is_given(const Value& x) { return as<Input>(x) || as<Constant>(x); }

/// Of the whole graph, or of one body.
class Lowering {
 public:
  Lowering(const Graph& graph, const GemmPolicy& gemm, ModuleBuilder& module,
           const Scheduler& scheduler)
      : graph_(graph), gemm_(gemm), module_(module), elements_(places_), scheduler_(scheduler) {}

  void run() && {
    std::vector<Buffer> inputs;
    for (const Value& x : graph_.inputs) {
      inputs.push_back(lang::make_buffer(as<Input>(x)->name, x.dtype(), x.shape()));
      places_.place(inputs.back(), Place{Place::Kind::input, inputs.size() - 1});
    }
    add_tasks(inputs);
    for (size_t n = 0; n < graph_.outputs.size(); ++n)
      places_.place(output_buffer(n), Place{Place::Kind::output, n});
    group_tasks();
    emit_tasks();
  }

  /// A `BodyLowering`.
  std::vector<Buffer> run(const std::vector<Buffer>& parameters, size_t states) && {
    add_tasks(parameters);
    std::vector<Buffer> outputs;
    for (size_t n = 0; n < graph_.outputs.size(); ++n)
      places_.pin(outputs.emplace_back(output_buffer(n)));
    group_tasks();
    for (size_t n = 0; n < states; ++n)
      update_state_in_place(tasks_, places_, parameters[n], outputs[n]);
    emit_tasks();
    return outputs;
  }

 private:
  void add_tasks(const std::vector<Buffer>& inputs) {
    for (size_t n = 0; n < inputs.size(); ++n) elements_.provide(graph_.inputs[n], inputs[n]);
    const auto stored = choose_stored(nodes_, layouts_.row_major);
    for (const NodePtr& node : nodes_) {
      if (is_given(Value(node))) continue;
      if (region_in(node->op) == nullptr) require_fit(node);
      if (stored.contains(Value(node))) add_task(node);
    }
  }

  void group_tasks() {
    attach_epilogues(tasks_, places_);
    // oneDNN takes a product whole, or not at all.
    if (gemm_.choice != Gemm::onednn) find_chains(tasks_, places_, scheduler_.target());
    group_fibres(tasks_, places_, scheduler_);
  }

  /// Views count too, since a sum over one would otherwise take for ever.
  void require_fit(const NodePtr& node) {
    for (const Type& type : node->types) {
      if (!lang::is_computed_shape(type.shape)) continue;
      const Index bytes = lang::product(type.shape) * size_of(type.dtype);
      if (contains(fitting_, bytes)) continue;
      fitting_.push_back(bytes);
      const OriginScope origin(node->origin);
      lang::Call call{lang::RequireFit{
          located(fmt::format("the computed shape {} is over the size limit of 1 TiB", type))}};
      call.integers = transformed(type.shape, lang::room_for);
      call.integers.emplace_back(size_of(type.dtype));
      tasks_.push_back({RoutineCall{std::move(call), {}}, fmt::format("limit of {}", type)});
    }
  }

  Buffer new_buffer(const Value& x, std::vector<int> order = {}) const {
    if (auto fixed = layouts_.order_of(x)) order = std::move(*fixed);
    return lang::make_buffer(buffer_name(x, tasks_.size()), x.dtype(), x.shape(), std::move(order));
  }

  void add_task(const NodePtr& node) {
    const Value x(node);
    if (as<Scan>(x) != nullptr) return add_scan(node);
    if (scheduled_op(x) != nullptr) return add_scheduled_op(node);
    if (region_of(x) != nullptr) return add_region(node);
    if (calls_routine(x)) return add_routine(node);
    Buffer buffer = new_buffer(x);
    std::vector<Stage> stages = elements_.stages(x, buffer);
    const bool is_padded = padding_of(x).has_value();
    if (is_padded) stages.erase(stages.begin());
    if (!layouts_.row_major.contains(x) && !layouts_.innermost.contains(x) && x.rank() > 1) {
      // The costliest part decides the layout, and the readers adapt.
      buffer =
          new_buffer(x, scheduler_.layout_for(*std::ranges::max_element(stages, {}, weight_of)));
      for (Stage& stage : stages) stage.stores[0].buffer = buffer;
    }
    elements_.provide(x, buffer);
    if (is_padded) tasks_.push_back({fill_margins(x, buffer), "margins"});
    tasks_.push_back({std::move(stages), elements_.take_label(), as<Concat>(x) != nullptr});
  }

  static double weight_of(const Stage& stage) {
    double points = 1;
    for (const lang::Loop& loop : stage.loops)
      points *= lang::estimate(loop.axis.extent(), kTypicalSize);
    double work = 0;
    for (const lang::Read& read : reads_of(stage)) work += read.around.empty() ? 1 : kTypicalSize;
    return points * work;
  }

  void add_scan(const NodePtr& node) {
    ScanResults results;
    for (const Value& x : results_of(node))
      results.push_back(uses_.contains(x) ? std::optional(new_buffer(x)) : std::nullopt);
    ScheduledKernel kernel = lower_scan(node, results, elements_, places_, scheduler_);
    for (size_t n = 0; n < results.size(); ++n) {
      if (const auto& buffer = results[n]) elements_.provide(Value(node, n), *buffer);
    }
    elements_.note_origin(Value(node));
    tasks_.push_back({std::move(kernel), "scan of " + elements_.take_label()});
  }

  void add_scheduled_op(const NodePtr& node) {
    const Values results = results_of(node);
    const auto buffers = transformed(results, [&](const Value& x) { return new_buffer(x); });
    ScheduledKernel kernel = kernel_of(node, buffers, elements_);
    for (size_t n = 0; n < results.size(); ++n) elements_.provide(results[n], buffers[n]);
    elements_.note_origin(results[0]);
    tasks_.push_back({std::move(kernel), elements_.take_label()});
  }

  void add_region(const NodePtr& node) {
    RegionCall call{node};
    const size_t states = as<Loop>(Value(node)) != nullptr ? node->types.size() : 0;
    for (const Value& x : node->operands) {
      const Value& source = behind_reshapes(x);
      const bool is_state = call.operands.size() < states;
      call.operands.push_back(is_state ? copy_of(source) : elements_.buffer_of(source));
      if (is_state) places_.pin(call.operands.back());
    }
    for (const Value& x : results_of(node)) {
      const std::string name = buffer_name(x, tasks_.size());
      places_.pin(call.results.emplace_back(lang::make_buffer(name, x.dtype(), x.shape())));
      elements_.provide(x, call.results.back());
    }
    elements_.note_origin(Value(node));
    tasks_.push_back({std::move(call), elements_.take_label()});
  }

  void add_routine(const NodePtr& node) {
    const Value x(node);
    RoutineCall routine{{}, transformed(node->operands, [&](const Value& each) {
                          return elements_.buffer_of(behind_reshapes(each));
                        })};
    if (const auto* range = as<Range>(x)) {
      routine.call.what = lang::DefineSize{range->size};
      elements_.provide(x, [](const Indices& at) { return Expr(at[0]); });
    } else if (const auto* op = as<Define>(x)) {
      routine.call.what = lang::DefineSize{op->size};
      if (op->formula) routine.call = {lang::SetSizes{{op->size}}, {}, {*op->formula}};
    } else {
      for (const Value& result : results_of(node))
        elements_.provide(result, routine.buffers.emplace_back(new_buffer(result)));
    }
    if (const auto* sort = as<Sort>(x)) {
      routine.call.what = lang::CallRoutine{"cinter_argsort"};
      routine.call.integers = {lang::product(std::span(x.shape()).first(x.rank() - 1)), x.dim(-1),
                               static_cast<int>(operand(x, 0).dtype()), sort->descending,
                               positions_read(x)};
    } else if (const auto* call = as<Extern>(x)) {
      routine.call.what = lang::CallRoutine{call->symbol};
      routine.call.integers = call->integers;
    }
    elements_.note_origin(x);
    tasks_.push_back(
        {std::move(routine), fmt::format("{} for {}", describe(node->op), elements_.take_label())});
    if (as<Range>(x) != nullptr && layouts_.row_major.contains(x)) add_copy(x);
  }

  /// How far into its rows a sort is read. The best few need no full sort.
  Index positions_read(const Value& sorted) const {
    if (layouts_.row_major.contains(sorted)) return sorted.dim(-1);
    int64_t count = 0;
    for (const NodePtr& node : nodes_) {
      if (!contains(node->operands, sorted)) continue;
      const auto* view = as<Reindex>(Value(node));
      const auto last =
          view != nullptr ? lang::upper_bound(view->map.indices.back()).constant() : std::nullopt;
      if (!last) return sorted.dim(-1);
      count = std::max(count, *last + 1);
    }
    return count;
  }

  Buffer copy_of(const Value& x) {
    Buffer buffer = lang::make_buffer(buffer_name(x, tasks_.size()), x.dtype(), x.shape());
    tasks_.push_back({std::vector{elements_.copy(x, buffer)}, "copy"});
    return buffer;
  }

  /// Gives `x` a new row-major buffer.
  void add_copy(const Value& x) { elements_.provide(x, copy_of(x)); }

  /// An output is computed in the caller's memory, unless it already has some.
  Buffer output_buffer(size_t n) {
    const Value& x = behind_reshapes(graph_.outputs[n].value);
    if (places_.is_placed(elements_.buffer_of(x))) add_copy(x);
    return elements_.buffer_of(x);
  }

  void emit_tasks() {
    update_in_place(tasks_, places_);
    for (Task& task : tasks_) emit(task, module_.number_task());
  }

  void emit_parts(size_t number, const std::string& label, const std::vector<Stage>& stages) {
    Offload choice;
    Work work;
    if (stages.size() == 1) choice = offload(stages[0], number, label, gemm_, module_, scheduler_);
    if (!choice.jit_condition) return;
    for (const Stage& stage : stages) work.add(scheduler_.schedule(stage));
    lang::Call& call = module_.add_kernel(label, std::move(work));
    call.condition = *choice.jit_condition;
    call.reason = choice.reason;
  }

  void emit(Task& task, size_t number) {
    const auto lower_body = [&](const Graph& body, const std::vector<Buffer>& parameters,
                                size_t states) {
      return Lowering(body, gemm_, module_, scheduler_).run(parameters, states);
    };
    std::visit(
        Overloaded{
            [&](const std::vector<Stage>& stages) { emit_parts(number, task.label, stages); },
            [&](FibreGroup& group) {
              module_.add_kernel(task.label, scheduler_.schedule_by_fibres(std::move(group.stages),
                                                                           group.outer_dims));
            },
            [&](Chain& chain) {
              module_.add_kernel(task.label, schedule_chain(std::move(chain), scheduler_));
            },
            [&](ScheduledKernel& kernel) {
              module_.add_kernel(task.label, std::move(kernel.work), kernel.threads);
            },
            [&](RoutineCall& routine) {
              routine.call.label = task.label;
              module_.add_call(std::move(routine.call), std::move(routine.buffers));
            },
            [&](const RegionCall& region) {
              lower_region(region, task.label, module_, lower_body);
            }},
        task.work);
  }

  const Graph& graph_;
  const std::vector<NodePtr> nodes_ = graph_.nodes();
  GemmPolicy gemm_;
  const std::unordered_map<Value, int> uses_ = count_uses(graph_);
  ModuleBuilder& module_;
  Places& places_ = module_.places;
  Elements elements_;
  const Scheduler& scheduler_;
  const Layouts layouts_{graph_, nodes_, scheduler_.lanes()};
  std::vector<Task> tasks_;
  /// The byte counts that are known to be within the limit.
  Indices fitting_;
};

}  // namespace

PlannedModule lower(const Graph& graph, const runtime::Target& target, const GemmPolicy& gemm,
                    const TunedPlans& plans) {
  ModuleBuilder module(target);
  const Scheduler scheduler(target, module.places, plans);
  Lowering(graph, gemm, module, scheduler).run();
  return std::move(module).finish(transformed(graph.output_values(), std::mem_fn(&Value::shape)));
}

}  // namespace cinter::hlir
