#include "hlir/fusion/chains.h"

#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {
namespace {

using Stages = std::vector<Stage>;

constexpr size_t kMaxStages = 24;

enum class Kind {
  plain,
  /// Of a joint concat.
  joint,
  /// A product in which no two lanes share a factor, so that it mostly moves memory.
  depthwise,
  /// Any other product, with weights or of two variables.
  layer,
  product,
};

/// A task that is one stage, which writes each element once.
struct Link {
  const Stage* stage;
  std::vector<lang::Read> reads;
  Kind kind = Kind::plain;
  double weight_bytes = 0;
  /// How many products of variables lie in it or not far before it, and whether a stage of a kind
  /// that is worth a chain by itself does.
  int products = 0;
  bool follows_motive = false;

  const Buffer& result() const { return stage->stores[0].buffer; }
};

/// A stage in a chain, and which of its loops stands for each of the leader's, if one does.
struct Member {
  size_t task;
  Stage stage;
  std::vector<std::optional<size_t>> loops;
};

class ChainFinder {
 public:
  ChainFinder(std::vector<Task>& tasks, const Places& places, const runtime::Target& target)
      : tasks_(tasks),
        places_(places),
        l2_bytes_(static_cast<double>(target.l2_bytes)),
        readers_(find_readers(tasks)) {
    for (size_t n = 0; n < tasks.size(); ++n) {
      const auto* stages = std::get_if<Stages>(&tasks[n].work);
      if (stages != nullptr && stages->size() == 1 && stages->front().order.empty() &&
          !stages->front().combine) {
        add_link(n, stages->front());
      }
    }
  }

  void run() {
    while (!links_.empty()) {
      const auto& [leader, link] = *links_.rbegin();
      const size_t task = leader;
      if (link.follows_motive || (link.kind == Kind::product && link.products > 1)) try_chain(task);
      links_.erase(task);
    }
    drop_empty(tasks_);
  }

 private:
  void add_link(size_t task, const Stage& stage) {
    Link link{&stage, reads_of(stage)};
    for (const lang::Read& read : link.reads) {
      const Tensor* weights = places_.constant_in(read.load.buffer);
      if (weights != nullptr && !read.around.empty())
        link.weight_bytes += static_cast<double>(weights->bytes());
      if (const auto producer = producer_of(read)) {
        const Link& before = links_.at(*producer);
        const bool hands_on = before.kind == Kind::plain || stage.stores.size() > 1;
        link.follows_motive = link.follows_motive || before.kind == Kind::joint ||
                              before.kind == Kind::depthwise || (hands_on && before.follows_motive);
        link.products = std::max(link.products, before.products);
      }
    }
    if (stage.stores.size() > 1) {
      link.kind = Kind::joint;
    } else if (has_contraction(stage)) {
      link.kind = link.weight_bytes == 0 ? Kind::product
                  : is_depthwise(stage)  ? Kind::depthwise
                                         : Kind::layer;
      link.products = link.kind == Kind::product ? link.products + 1 : 0;
    }
    if (!places_.is_placed(link.result())) producers_[link.result().node()] = task;
    links_.emplace(task, std::move(link));
  }

  std::optional<size_t> producer_of(const lang::Read& read) const {
    const auto found = producers_.find(read.load.buffer.node());
    return found != producers_.end() && links_.contains(found->second)
               ? std::optional(found->second)
               : std::nullopt;
  }

  /// The leader's loops, arranged like the rows of the tiles that it reads.
  Stage arranged(const Link& leader) const {
    Stage stage = *leader.stage;
    split_divided_loops(stage, 0);
    for (const lang::Read& read : leader.reads) {
      const auto producer = producer_of(read);
      if (producer && links_.at(*producer).kind == Kind::joint) {
        iterate_like(stage, read.load.buffer);
        break;
      }
    }
    return stage;
  }

  /// For each of the leader's loops, the dim of `buffer` that all its readers subscript with it.
  /// Nothing if it has a reader that is no member.
  std::optional<std::vector<std::optional<size_t>>> shared_dims(
      const Buffer& buffer, const std::vector<Member>& members) const {
    std::vector<std::optional<size_t>> dims;
    for (const size_t reader : readers_.at(buffer.node())) {
      const auto member = std::ranges::find(members, reader, &Member::task);
      if (member == members.end()) return std::nullopt;
      for (const lang::Read& read : reads_of(member->stage)) {
        if (read.load.buffer != buffer) continue;
        const std::vector<Index>& at = read.load.indices;
        const auto own = transformed(member->loops, [&](const auto& loop) -> std::optional<size_t> {
          if (!loop) return std::nullopt;
          const Axis& axis = member->stage.loops[*loop].axis;
          const auto mentioning = [&](const Index& index) { return mentions(index, axis); };
          if (!contains(at, axis) || std::ranges::count_if(at, mentioning) > 1) return std::nullopt;
          return std::ranges::find(at, axis) - at.begin();
        });
        if (dims.empty()) dims = own;
        for (size_t n = 0; n < own.size(); ++n)
          dims[n] = dims[n] == own[n] ? dims[n] : std::nullopt;
      }
    }
    return dims;
  }

  /// Whether the link is better off in a chain with these than on its own.
  bool belongs(const Link& link, const std::vector<Member>& members) const {
    double weight_bytes = link.weight_bytes;
    bool has_joint = false;
    for (const Member& member : members) {
      weight_bytes += links_.at(member.task).weight_bytes;
      has_joint = has_joint || links_.at(member.task).kind == Kind::joint;
    }
    if (link.kind == Kind::product) return count(members, Kind::product) == 1 && !has_joint;
    return weight_bytes <= kCosts.chain_weights_in_l2 * l2_bytes_ &&
           (link.kind != Kind::layer || has_joint);
  }

  int64_t count(std::span<const Member> members, Kind kind) const {
    return std::ranges::count(members, kind,
                              [&](const Member& member) { return links_.at(member.task).kind; });
  }

  /// The leader comes first, and each other member after its readers.
  std::vector<Member> gather(size_t leader) const {
    std::vector<Member> members = {{leader, arranged(links_.at(leader)), {}}};
    for (size_t n = 0; n < members[0].stage.loops.size(); ++n) members[0].loops.emplace_back(n);
    std::set<size_t, std::greater<>> waiting;
    const auto add_producers = [&](size_t task) {
      for (const lang::Read& read : links_.at(task).reads) {
        if (const auto producer = producer_of(read)) waiting.insert(*producer);
      }
    };
    for (add_producers(leader); !waiting.empty() && members.size() < kMaxStages;) {
      const size_t task = waiting.extract(waiting.begin()).value();
      const Link& link = links_.at(task);
      auto dims = belongs(link, members) ? shared_dims(link.result(), members) : std::nullopt;
      if (!dims) continue;
      bool narrows = false;
      for (size_t n = 0; n < dims->size(); ++n) {
        std::optional<size_t>& dim = (*dims)[n];
        if (dim && (!members.back().loops[n] || !can_share(link, *dim))) dim.reset();
        narrows = narrows || (!dim && members.back().loops[n]);
      }
      // What only prepares an operand must not make the others keep more.
      const bool is_extra =
          link.kind == Kind::plain && members.size() > 1 && count(members, Kind::product) != 1;
      if (std::ranges::none_of(*dims, [](const auto& dim) { return dim.has_value(); }) ||
          (narrows && is_extra)) {
        continue;
      }
      members.push_back({task, *link.stage, std::move(*dims)});
      keeps_little(members) ? add_producers(task) : members.pop_back();
    }
    return members;
  }

  /// For each row, that is. Scores may be as long as they like, since all of them would be longer.
  bool keeps_little(const std::vector<Member>& members) const {
    return std::ranges::all_of(std::span(members).subspan(1), [&](const Member& member) {
      const Link& link = links_.at(member.task);
      Shape row = link.result().shape();
      for (size_t n = 0; n < member.loops.size(); ++n) {
        if (members.back().loops[n]) row[member.loops[n].value()] = 1;
      }
      const Index bytes = lang::product(row) * size_of(link.result().dtype());
      return (link.products > 0 && link.kind != Kind::joint) ||
             (bytes.constant() && typical(bytes) <= l2_bytes_);
    });
  }

  static bool reduces_to_rows(const Link& link) {
    return link.kind == Kind::plain && reads_in_reduction(*link.stage);
  }

  /// Whether a loop of the stage runs along all of that dim, and its vectors will not.
  static bool can_share(const Link& link, size_t dim) {
    const Stage& stage = *link.stage;
    const Buffer& result = link.result();
    if (std::ranges::any_of(stage.stores, [&](const lang::Store& store) {
          return store.indices[dim] != stage.loops[dim].axis;
        })) {
      return false;
    }
    // Scores have a longer dim to put in the lanes, whatever was planned for them alone.
    const bool is_score = link.products > 0 && link.kind != Kind::joint;
    return result.node()->strides[dim] != 1 || reduces_to_rows(link) ||
           (is_score && dim + 1 < result.shape().size());
  }

  bool is_worthwhile(const std::vector<Member>& members) const {
    const auto producers = std::span(members).subspan(1);
    const bool has_motive = count(producers, Kind::joint) + count(producers, Kind::depthwise) > 0 ||
                            count(members, Kind::product) == 2;
    return has_motive && std::ranges::any_of(producers, [&](const Member& member) {
             const Buffer& buffer = member.stage.stores[0].buffer;
             const Index bytes = buffer.node()->elements * size_of(buffer.dtype());
             return !bytes.constant() || typical(bytes) > kCosts.small_value_in_l2 * l2_bytes_;
           });
  }

  void try_chain(size_t leader) {
    std::vector<Member> members = gather(leader);
    if (!is_worthwhile(members)) return;
    // In the order of the dims of the leader's operand, so that its rows come last.
    std::vector<size_t> shared;
    for (size_t n = 0; n < members.back().loops.size(); ++n) {
      if (members.back().loops[n]) shared.push_back(n);
    }
    std::ranges::sort(shared, {}, [&](size_t n) { return members[1].loops[n]; });
    const auto common = transformed(shared, [&](size_t n) { return members[0].stage.loops[n]; });

    Chain chain{{}, shared.size()};
    std::vector<std::string> labels;
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      Stage& stage = chain.stages.emplace_back(std::move(member->stage));
      lang::Substitution same;
      std::vector<lang::Loop> loops = common;
      for (size_t depth = 0; depth < stage.loops.size(); ++depth) {
        const auto n = std::ranges::find(shared, std::optional(depth),
                                         [&](size_t each) { return member->loops[each]; });
        if (n == shared.end()) loops.push_back(stage.loops[depth]);
        if (n != shared.end()) same.bind(stage.loops[depth].axis, common[n - shared.begin()].axis);
      }
      stage.loops = std::move(loops);
      stage.substitute(same);
      Task& task = tasks_[member->task];
      if (!contains(labels, task.label)) labels.push_back(task.label);
      task.work = Stages{};
      links_.erase(member->task);
    }
    tasks_[leader] = {std::move(chain), join(labels)};
  }

  std::vector<Task>& tasks_;
  const Places& places_;
  double l2_bytes_;
  std::map<BufferKey, std::set<size_t>> readers_;
  /// By task, for those that are in no chain yet.
  std::map<size_t, Link> links_;
  std::map<BufferKey, size_t> producers_;
};

}  // namespace

void find_chains(std::vector<Task>& tasks, const Places& places, const runtime::Target& target) {
  ChainFinder(tasks, places, target).run();
}

}  // namespace cinter::hlir
