#include "cinter/streams.h"

#include <numeric>

#include "frontend/run/stream_set.h"

namespace cinter {

Streams::Streams(const Model& model, int64_t count, Stream::Ties ties, const Tensors& initial)
    : set_(std::make_unique<frontend::StreamSet>(model.variants_, std::move(ties), initial)) {
  resize(count);
}
Streams::Streams(Streams&& other) noexcept = default;
Streams& Streams::operator=(Streams&& other) noexcept = default;
Streams::~Streams() = default;

int64_t Streams::size() const { return set_->size(); }
void Streams::resize(int64_t count) { set_->resize(count); }

Tensors Streams::run(const Tensors& frames) {
  Tensors outputs;
  run(frames, outputs);
  return outputs;
}

Tensors Streams::run(const Tensors& frames, std::span<const int64_t> active) {
  Tensors outputs;
  run(frames, active, outputs);
  return outputs;
}

void Streams::run(const Tensors& frames, Tensors& outputs) {
  std::vector<int64_t> all(size());
  std::iota(all.begin(), all.end(), 0);
  run(frames, all, outputs);
}

void Streams::run(const Tensors& frames, std::span<const int64_t> active, Tensors& outputs) {
  set_->run(frames, active, outputs);
}

void Streams::reset(int64_t stream) { restore(stream, {}); }

void Streams::reset() {
  for (int64_t stream = 0; stream < size(); ++stream) reset(stream);
}

Tensors Streams::state(int64_t stream) const { return set_->state(stream); }
void Streams::restore(int64_t stream, const Tensors& state) { set_->restore(stream, state); }

void Streams::cancel() { ++set_->cancellations; }
int Streams::threads() const { return set_->threads; }
void Streams::set_threads(int threads) { set_->threads = frontend::checked_threads(threads); }
std::vector<StepTime> Streams::profile() const { return set_->profile(); }
const std::string& Streams::why_apart() const { return set_->why_apart; }

}  // namespace cinter
