#include "hlir/scheduling/bands.h"

#include "hlir/memory/layouts.h"
#include "hlir/scheduling/apply.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {
namespace {

/// Whether it is a product that has only the rows to fill its tile with.
bool needs_band(const Stage& stage, size_t shared) {
  if (!has_contraction(stage)) return false;
  const Axis& row = stage.loops[shared - 1].axis;
  return std::ranges::any_of(reads_of(stage), [&](const lang::Read& read) {
    const Index address = read.load.address();
    const auto is_ample = [&](const lang::Loop& loop) {
      return !mentions(address, loop.axis) &&
             loop.axis.extent().constant().value_or(0) >= kCosts.rows_per_granule;
    };
    return !read.around.empty() && !mentions(address, row) &&
           std::ranges::none_of(std::span(stage.loops).subspan(shared), is_ample);
  });
}

/// The result of a stage but the last.
struct Intermediate {
  Buffer whole;
  /// The dims that no shared loop runs along, outermost first.
  std::vector<int> own_dims;
  /// Otherwise it is written and read between two bands' stages, within one row.
  bool keeps_band;

  Shape own_shape() const {
    return transformed(own_dims, [&](int d) { return whole.shape()[d]; });
  }
};

class ChainScheduler {
 public:
  ChainScheduler(Chain chain, const Scheduler& scheduler)
      : stages_(std::move(chain.stages)),
        shared_(chain.shared),
        row_(stages_[0].loops[shared_ - 1].axis),
        scheduler_(scheduler),
        in_band_(transformed(stages_, [&](const Stage& s) { return needs_band(s, shared_); })) {
    for (size_t n = 0; n + 1 < stages_.size(); ++n) intermediates_.push_back(intermediate(n));
  }

  Work run() && {
    const bool has_bands = contains(in_band_, true);
    const int64_t most = has_bands ? band_height() : 1;
    const Index first = has_bands ? lang::variable("first") : Index(row_);
    const Index count = lang::variable("rows", most + 1);
    const lang::Loop band = loop_over_bands(most, first, count);
    Work work;
    work.nest.locals = transformed(intermediates_, [&](const Intermediate& each) {
      Shape shape = each.own_shape();
      if (each.keeps_band) shape.insert(shape.begin(), most);
      return lang::make_buffer(each.whole.name(), each.whole.dtype(), std::move(shape));
    });
    std::vector<Stage> copies, inside;
    Axis row = row_;
    for (size_t n = 0; n < stages_.size(); ++n) {
      Stage& stage = stages_[n];
      if (has_bands) {
        if (n == 0 || in_band_[n] || in_band_[n - 1]) row = Axis(row_.str(), count);
        stage.loops[shared_ - 1] = band;
        stage.loops.insert(stage.loops.begin() + static_cast<ptrdiff_t>(shared_), {row});
      }
      localise(stage, work.nest.locals, row, has_bands ? first + row : first);
      const size_t fixed = shared_ + (has_bands && !in_band_[n] ? 1 : 0);
      Work own = scheduler_.schedule({.stage = std::move(stage),
                                      .fixed = fixed,
                                      .band = in_band_[n] ? std::optional(count) : std::nullopt,
                                      .locals = work.nest.locals});
      work.cycles = work.cycles + (in_band_[n] ? own.cycles / most : own.cycles);
      append(work.decisions, own.decisions);
      append(work.nest.locals, own.nest.locals);
      for (Stage& each : own.nest.stages)
        (each.depth_of(band.axis) || !has_bands ? inside : copies).push_back(std::move(each));
    }
    std::vector<Axis> outer;
    for (const lang::Loop& loop : std::span(inside[0].loops).first(shared_)) {
      outer.push_back(loop.axis);
      const Axis& whole = loop.axis == band.axis ? row_ : loop.axis;
      work.cycles = work.cycles * lang::upper_bound(whole.extent());
    }
    work.nest.stages = std::move(copies);
    append(work.nest.stages, inside);
    if (threads_for(work.cycles) == 1) return work;
    lang::Schedule schedule({"chain", std::move(work.nest)});
    run_in_parallel(schedule, inside.back().stores[0].buffer, outer);
    work.nest = schedule.definitions().nest;
    return work;
  }

 private:
  Intermediate intermediate(size_t n) const {
    const lang::Store& store = stages_[n].stores[0];
    const auto dim_of = [&](const Axis& axis) {
      return static_cast<int>(std::ranges::find(store.indices, axis) - store.indices.begin());
    };
    Intermediate result{store.buffer, order_in_memory(store.buffer), false};
    for (const lang::Loop& loop : std::span(stages_[n].loops).first(shared_))
      std::erase(result.own_dims, dim_of(loop.axis));
    bool has_passed_band = in_band_[n];
    for (size_t later = n + 1; later < stages_.size(); ++later) {
      has_passed_band = has_passed_band || in_band_[later];
      if (has_passed_band && reads(stages_[later], store.buffer)) result.keeps_band = true;
    }
    return result;
  }

  int64_t band_height() const {
    double bytes = 1;
    for (const Intermediate& each : intermediates_) {
      const Index own = lang::product(each.own_shape()) * size_of(each.whole.dtype());
      if (each.keeps_band) bytes += std::max(lang::estimate(own, kCosts.open_fibre), 0.0);
    }
    const double rows =
        kCosts.band_in_l2 * static_cast<double>(scheduler_.target().l2_bytes) / bytes;
    return kCosts.rows_per_granule *
           std::clamp<int64_t>(static_cast<int64_t>(rows) / kCosts.rows_per_granule, 1,
                               kCosts.granules_per_band);
  }

  /// As even as whole granules allow, and equally many for each thread. A row is then in the same
  /// place of its tile on any number of threads, and so gets the same bits.
  lang::Loop loop_over_bands(int64_t most, const Index& first, const Index& count) const {
    const int64_t granule = kCosts.rows_per_granule;
    const Index granules = lang::ceil_div(row_.extent(), granule);
    const Index threads = lang::thread_limit();
    const Axis band(
        "band",
        min(granules, lang::ceil_div(lang::ceil_div(row_.extent(), most), threads) * threads));
    const auto start_of = [&](const Index& n) { return n * granules / band.extent() * granule; };
    return {
        .axis = band,
        .lets = {{first, start_of(band)}, {count, min(start_of(band + 1), row_.extent()) - first}},
        .enters = lang::variable("enters", 2)};
  }

  /// Makes it use the locals. `row` counts within the band, and `position` among all rows.
  void localise(Stage& stage, std::span<const Buffer> locals, const Index& row,
                const Index& position) const {
    const auto local = [&](const lang::Load& element) -> std::optional<lang::Load> {
      const auto found = std::ranges::find(intermediates_, element.buffer, &Intermediate::whole);
      if (found == intermediates_.end()) return std::nullopt;
      auto at = transformed(found->own_dims, [&](int d) { return element.indices[d]; });
      if (found->keeps_band) at.insert(at.begin(), row);
      return lang::Load{locals[found - intermediates_.begin()], std::move(at)};
    };
    lang::Substitution redirect([&](const lang::Load& load) -> std::optional<Expr> {
      const auto element = local(load);
      return element ? std::optional(element->buffer.at(element->indices)) : std::nullopt;
    });
    stage.substitute(redirect.bind(row_, position));
    for (lang::Store& store : stage.stores) {
      if (auto element = local({store.buffer, store.indices}))
        store = {element->buffer, std::move(element->indices), store.value};
    }
  }

  std::vector<Stage> stages_;
  size_t shared_;
  Axis row_;
  const Scheduler& scheduler_;
  std::vector<bool> in_band_;
  std::vector<Intermediate> intermediates_;
};

}  // namespace

Work schedule_chain(Chain chain, const Scheduler& scheduler) {
  return ChainScheduler(std::move(chain), scheduler).run();
}

}  // namespace cinter::hlir
