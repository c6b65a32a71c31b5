#pragma once

#include <span>

#include "cinter/stream.h"

namespace cinter {

namespace frontend {
class StreamSet;
}

/// Many streams of one model, which advance in one call and read the weights once between them.
/// Each computes what a `Stream` would, whatever batch size the model has, and nothing in one
/// stream's frames reaches another. It serves one thread at a time.
class Streams {
 public:
  /// All start alike. `ties` and `initial` are those of one `Stream`.
  Streams(const Model& model, int64_t count, Stream::Ties ties, const Tensors& initial = {});
  Streams(Streams&& other) noexcept;
  Streams& operator=(Streams&& other) noexcept;
  ~Streams();

  int64_t size() const;
  /// Adds streams in the initial state, or drops the last ones.
  void resize(int64_t count);

  /// Advances all streams. Each frame and each output has one more leading dim, for the stream.
  /// Returns the outputs that are not tied. If it refuses a frame or is cancelled, every state is
  /// as it was. The message names the first stream that is to blame.
  Tensors run(const Tensors& frames);
  /// Advances only the `active` ones, in whose order the frames and the outputs are.
  Tensors run(const Tensors& frames, std::span<const int64_t> active);
  /// These write into `outputs`, as `Context::run` does.
  void run(const Tensors& frames, Tensors& outputs);
  void run(const Tensors& frames, std::span<const int64_t> active, Tensors& outputs);

  /// Takes a stream, or all of them, back to the initial state.
  void reset(int64_t stream);
  void reset();
  /// A copy of what `Stream::state` would be. It resumes the stream in any `Stream` or `Streams`.
  Tensors state(int64_t stream) const;
  /// What `state` lacks is as in the initial state.
  void restore(int64_t stream, const Tensors& state);

  /// As a `Context`'s.
  void cancel();
  int threads() const;
  void set_threads(int threads);
  std::vector<StepTime> profile() const;

  /// Why the last run took its streams one after another, or empty if they went together.
  const std::string& why_apart() const;

 private:
  std::unique_ptr<frontend::StreamSet> set_;
};

}  // namespace cinter
