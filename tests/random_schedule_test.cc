// Random commands on random pipelines. Each must be refused, or keep the result.
#include "cinter/lang.h"
#include "tests/support/random/cases.h"

namespace cinter::test {
namespace {

using namespace lang;

/// A few stages of [rows, width], each of which reads one or two before it.
class Pipeline {
 public:
  Pipeline(const Shape& shape, Random& random)
      : i_("i", shape[0]),
        j_("j", shape[1]),
        k_("k", shape[1]),
        t_("t", shape[0]),
        random_(random),
        matrices_{keep(function.input("x", DType::f32, shape))},
        w_(keep(function.input("w", DType::f32, {shape[1], shape[1]}))) {
    for (int64_t n = random.integer(2, 6); n > 0; --n) matrices_.push_back(keep(next_stage()));
    outputs = {matrices_.back()};
    if (random.integer(0, 2) == 0) outputs.push_back(matrices_.end()[-2]);
  }

  Function function{"pipeline"};
  /// The two inputs, and then the stages.
  std::vector<Buffer> buffers;
  std::vector<Buffer> outputs;

 private:
  Buffer keep(const Buffer& buffer) { return buffers.emplace_back(buffer); }
  std::string name(const char* what) const { return fmt::format("{}{}", what, buffers.size()); }
  Buffer compute(const char* what, const Expr& value) {
    return function.compute(name(what), {i_, j_}, value);
  }

  Buffer next_stage() {
    const Buffer a = matrices_.back(), b = matrices_[random_.integer(0, std::ssize(matrices_) - 1)];
    const Index rows = i_.extent(), width = j_.extent();
    if (random_.integer(0, 1) == 0) k_ = Axis(name("k"), width);
    switch (random_.integer(0, 9)) {
      case 0: return compute("scaled", a(i_, j_) * 0.5 + b(i_, j_));
      case 1:
        return compute("mirrored", a(i_, width - 1 - j_) + select(Expr(i_) > 0, b(i_ - 1, j_), 0));
      case 2:
        return compute("blurred", (a(i_, min(j_ + 1, width - 1)) + a(max(i_ - 2, 0), j_)) * 0.5);
      case 3: return compute("resampled", a(i_ / 2, j_ / 3) - b((i_ + 3) % rows, 2 * j_ % width));
      case 4:
        return function.reduce(name("product"), {i_, j_}, Combine::sum, {k_},
                               a(i_, k_) * w_(k_, j_));
      case 5: return compute("layer", tanh(sum({k_}, a(i_, k_) * w_(j_, k_)) + b(i_, j_)));
      case 6: {
        const Buffer largest =
            keep(function.reduce(name("largest"), {i_}, Combine::max, {k_}, a(i_, k_)));
        return compute("shifted", b(i_, j_) - largest(i_));
      }
      case 7: {
        const Buffer total = keep(
            function.reduce(name("total"), {j_}, Combine::sum, {t_, k_}, a(t_, k_) * w_(k_, j_)));
        return compute("centred", b(i_, j_) - tanh(total(j_) * 0.05));
      }
      default: return recurrence(a);
    }
  }

  Buffer recurrence(const Buffer& input) {
    const auto direction = static_cast<Direction>(random_.integer(0, 1));
    return function.scan(t_, direction, [&](Step& step) {
      const Buffer h = step.state(name("h"), {j_}, 0.5F);
      Expr drive = input(step.position(), j_);
      if (random_.integer(0, 1) == 0) {
        const Buffer before = step.state(name("before"), {j_}, 0.25F);
        drive = drive - before(j_.extent() - 1 - j_) * 0.25;
        keep(step.update(before, {j_}, h(j_)));
      }
      const Buffer mixed = keep(step.compute(name("mixed"), {j_}, sum({k_}, h(k_) * w_(k_, j_))));
      return step.update(h, {j_}, tanh(mixed(j_) * 0.5 + drive));
    });
  }

  Axis i_, j_, k_, t_;
  Random& random_;
  std::vector<Buffer> matrices_;
  Buffer w_;
};

/// For each command, how often it has been seen to change the loops, up to `kEnoughChanges`.
using Changes = std::map<std::string, int>;
constexpr int kEnoughChanges = 3;

void apply_random_command(Schedule& s, std::vector<Buffer>& buffers, Random& random,
                          Changes& changes) {
  const auto any = [&](int64_t first) {
    return buffers[random.integer(first, std::ssize(buffers) - 1)];
  };
  const Buffer stage = any(2);
  const std::vector<Axis> loops = s.loops(stage);
  if (loops.empty()) throw ScheduleError("there is no loop");
  const int64_t last = std::ssize(loops) - 1, at = random.integer(0, last),
                factor = std::array{1, 2, 3, 8, 16}[random.integer(0, 4)];
  const Axis &loop = loops[at], &next = loops[std::min(at + 1, last)];
  const Schedule before = s;
  const auto note = [&](const std::string& command) {
    if (changes.at(command) < kEnoughChanges && s.str() != before.str()) ++changes[command];
  };
  switch (random.integer(0, 13)) {
    case 0: s.split(stage, loop, factor); return note("split");
    case 1: s.tile(stage, loop, next, 1 + factor % 5, factor); return note("tile");
    case 2: s.fuse(stage, loop, next); return note("fuse");
    case 3: s.reorder(stage, {loops[random.integer(0, last)], loop}); return note("reorder");
    case 4: s.parallel(stage, loop); return note("parallel");
    case 5: s.unroll(stage, loop); return note("unroll");
    case 6: s.vectorize(stage, loop); return note("vectorize");
    case 7: s.tensorize(stage, loop, next); return note("tensorize");
    case 8: s.compute_inline(stage); return note("compute_inline");
    case 9: {
      const bool caches = random.integer(0, 1) == 0;
      buffers.push_back(caches ? s.cache_write(stage) : s.rfactor(stage, loops[last], factor));
      return note(caches ? "cache_write" : "rfactor");
    }
    case 10: buffers.push_back(s.cache_read(stage, any(0))); return note("cache_read");
    default: s.compute_at(any(2), stage, loop); return note("compute_at");
  }
}

/// Returns how many commands were accepted.
int check_schedule(uint64_t seed, Changes& changes) {
  Random random(seed);
  const auto draw_rows = [&] { return std::array{0, 1, 2, 7, 16, 17, 33}[random.integer(0, 6)]; };
  const auto draw_width = [&] { return std::array{1, 3, 15, 16, 17, 33}[random.integer(0, 5)]; };
  const Shape shape = {random.integer(0, 1) == 0 ? Dim(draw_rows()) : "rows",
                       random.integer(0, 1) == 0 ? Dim(draw_width()) : "width"};
  Pipeline pipeline(shape, random);
  const Schedule plain(pipeline.function, pipeline.outputs);
  Schedule scheduled = plain;
  int accepted = 0;
  for (int64_t commands = random.integer(10, 60); commands > 0; --commands) {
    try {
      apply_random_command(scheduled, pipeline.buffers, random, changes);
      ++accepted;
    } catch (const ScheduleError&) {
      continue;
    }
  }
  const Configuration configuration = Configuration::draw(seed);
  const Model reference = compile(plain, {.isa = Isa::portable});
  GuardedModel model = configuration.compile(frontend::lower(scheduled, configuration.options));
  for (const Side side : {Side::front, Side::back, Side::back}) {
    const int64_t rows = shape[0].constant().value_or(draw_rows()),
                  width = shape[1].constant().value_or(draw_width());
    const Tensors inputs = {{"x", random.normal({rows, width})},
                            {"w", random.weight({width, width})}};
    const Tensors got = model.run(inputs, side).value();
    for (const auto& [name, expected] : reference.run(inputs)) {
      if (const auto verdict = close(got.at(name), expected, 1e-4); !verdict)
        fail<Error>("{}: {}\n{}\n{}", name, verdict.message(), configuration.str(),
                    scheduled.str());
    }
  }
  return accepted;
}

TEST(RandomSchedules, AreRefusedOrKeepTheResult) {
  constexpr int64_t kUsualCount = 60;
  Changes changes;
  for (const char* command :
       {"split", "tile", "fuse", "reorder", "parallel", "unroll", "vectorize", "tensorize",
        "compute_inline", "cache_write", "rfactor", "cache_read", "compute_at"})
    changes[command] = 0;
  int64_t cases = 0;
  for_each_case(kUsualCount, [&](uint64_t seed) {
    ++cases;
    try {
      return check_schedule(seed, changes) > 0;
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
      return true;
    }
  });
  if (cases < kUsualCount) return;
  EXPECT_THAT(changes, testing::Each(testing::Pair(testing::_, kEnoughChanges)));
}

}  // namespace
}  // namespace cinter::test
