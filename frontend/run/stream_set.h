// What stands behind `Streams`.
#pragma once

#include "frontend/run/stream_states.h"
#include "frontend/run/ties.h"
#include "frontend/run/variants.h"

namespace cinter::frontend {

/// It sorts the active streams into groups that one variant can serve, and takes each group through
/// it in blocks that fit the cache. The new states replace the old only once no other block can be
/// refused.
class StreamSet {
 public:
  StreamSet(std::shared_ptr<Variants> model, Stream::Ties ties, const Tensors& initial);

  int64_t size() const { return size_; }
  void resize(int64_t count);
  void run(const Tensors& frames, std::span<const int64_t> active, Tensors& outputs);
  Tensors state(int64_t stream) const;
  void restore(int64_t stream, const Tensors& state);
  std::vector<StepTime> profile() const;

  int threads;
  runtime::Cancellations cancellations = 0;
  std::string why_apart;

 private:
  /// Places in the list of active streams.
  using Places = std::span<const int64_t>;

  /// An input, as the streams of the run under way have it.
  struct Feed {
    std::string name;
    /// By place.
    std::vector<Entry> entries;
    /// No frame gives it, and no output replaces it.
    bool is_setting;
  };

  /// The code for streams that share some inputs, or why there is none.
  struct Way {
    std::unique_ptr<Runner> runner;
    std::string obstacle;
    /// Of the workspace, in the last block. The very first has one stream, to find that out.
    std::optional<int64_t> bytes_for_each;
  };

  void require_stream(int64_t stream) const;
  void require_distinct(std::span<const int64_t> active) const;
  void collect(const Tensors& frames);
  bool go_together(int64_t a, int64_t b) const;
  void run_group(Places group);
  void run_together(Way& way, const Variants::Names& shared, Places block);
  void run_alone(int64_t place);
  /// Runs on `inputs_`, and puts the results aside.
  void advance(Runner& runner, Places block, bool is_stacked);
  void commit(Places places);
  void put_output(const std::string& name, const Tensor& stack, Places block);

  std::shared_ptr<Variants> model_;
  Stream::Ties ties_;
  int64_t size_ = 0;
  std::map<std::string, StreamStates, std::less<>> states_;
  std::map<Variants::Names, Way> ways_;
  Runner alone_;
  const Runner* last_ = &alone_;

  // Of the run under way.
  std::span<const int64_t> active_;
  std::vector<Feed> feeds_;
  /// For each tied output, by place.
  std::map<std::string, std::vector<Entry>, std::less<>> next_;
  Tensors* outputs_ = nullptr;
  /// The outputs that have their shapes.
  Variants::Names shaped_;
  /// Kept for their memory.
  Tensors inputs_, results_, rooms_;
};

}  // namespace cinter::frontend
