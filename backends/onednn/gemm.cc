#include "backends/onednn/gemm.h"

#include <omp.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <list>
#include <map>
#include <numeric>

#include "backends/onednn/versions.h"
#include "runtime/call/shared_state.h"
#include "runtime/support.h"
#include "runtime/tensor/memory.h"
#include "runtime/threads/parallel.h"

namespace cinter::backends {
namespace {

using dnnl::memory;
using runtime::GemmActivation;
using Call = runtime::GemmCall<int64_t>;

/// For each product. The one that was used longest ago goes first.
constexpr size_t kMaxShapes = 16;
/// The row count for which the weights' layout is chosen. It then serves all others.
constexpr int64_t kTypicalRows = 256;

const dnnl::engine& cpu() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

/// A narrower panel would spend its time reading the left operand.
constexpr int64_t kPanelColumns = 256;

/// Keeps oneDNN on the calling thread, when it plans and when it runs. OpenMP's threads would spin
/// against ours for milliseconds, and hang in a forked child.
class WithoutOpenMp {
 public:
  WithoutOpenMp() { omp_set_num_threads(1); }
  WithoutOpenMp(const WithoutOpenMp&) = delete;
  WithoutOpenMp& operator=(const WithoutOpenMp&) = delete;
  ~WithoutOpenMp() { omp_set_num_threads(callers_); }

 private:
  int callers_ = omp_get_max_threads();
};

/// The newest fork handler runs first. LLVM's OpenMP adds one on first use, which takes a lock that
/// a thread under a `ForkGuard` may need, so it must be older than ours.
[[gnu::constructor(101)]] void start_openmp() { omp_set_dynamic(omp_get_dynamic()); }

memory::data_type type_of(DType dtype) {
  using Type = memory::data_type;
  static const std::map<DType, Type> kTypes = {{DType::f32, Type::f32},
                                               {DType::bf16, Type::bf16},
                                               {DType::u8, Type::u8},
                                               {DType::i8, Type::s8},
                                               {DType::i32, Type::s32}};
  return kTypes.at(dtype);
}

memory::desc matrix(int64_t rows, int64_t columns, DType dtype, bool any_layout = false) {
  using Tag = memory::format_tag;
  return {{rows, columns}, type_of(dtype), any_layout ? Tag::any : Tag::ab};
}

/// For one matrix of the batch.
dnnl::matmul::primitive_desc describe(const Call& call, const memory::desc& b) {
  constexpr std::array kAlgorithms = {dnnl::algorithm::undef, dnnl::algorithm::eltwise_relu,
                                      dnnl::algorithm::eltwise_tanh,
                                      dnnl::algorithm::eltwise_logistic};
  dnnl::post_ops ops;
  if (call.activation != 0) append_activation(ops, kAlgorithms.at(call.activation));
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(ops);
  // With its own scratchpad, a primitive could run only on its creator's thread, and once at a
  // time.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const memory::desc bias = call.has_bias != 0 ? matrix(1, call.n, DType::f32) : memory::desc();
  const auto dtype = static_cast<DType>(call.dtype);
  const bool is_bytes = dtype == DType::i8;
  return describe_matmul(cpu(), matrix(call.m, call.k, is_bytes ? DType::u8 : dtype), b, bias,
                         matrix(call.m, call.n, is_bytes ? DType::i32 : DType::f32), attributes);
}

/// A thread computes one piece at a time, so this is that piece's own.
std::byte* scratchpad(int64_t bytes) {
  thread_local std::shared_ptr<std::byte> block;
  thread_local int64_t capacity = 0;
  if (bytes > capacity) {
    block = runtime::allocate(bytes);
    capacity = bytes;
  }
  return block.get();
}

std::byte* at_byte(void* start, int64_t bytes) { return static_cast<std::byte*>(start) + bytes; }

/// One product of a model: its weights in oneDNN's layout, and primitives for recent shapes. Our
/// threads share it in pieces, each of which is some rows of one matrix times one panel of columns.
class Product {
 public:
  /// Constant weights get a panel for each of `threads`, so that few rows can be shared too.
  Product(Call call, void* b, int64_t threads = 1) {
    if (call.b_is_constant == 0) return;
    const int64_t wanted =
        std::clamp<int64_t>(call.n / kPanelColumns, 1, ceil_div(threads, call.batch));
    width_ = wanted == 1 ? call.n : round_up(ceil_div(call.n, wanted), runtime::kAlignment);
    const auto dtype = static_cast<DType>(call.dtype);
    const int64_t columns = call.n;
    call.m = kTypicalRows;
    dnnl::stream stream(cpu());
    for (int64_t n = 0; n < call.batch; ++n) {
      for (int64_t first = 0; first < columns; first += width_) {
        call.n = std::min(width_, columns - first);
        memory plain({{call.k, call.n}, type_of(dtype), {columns, 1}}, cpu(),
                     at_byte(b, (n * call.k * columns + first) * size_of(dtype)));
        memory& panel = panels_.emplace_back(
            describe(call, matrix(call.k, call.n, dtype, true)).weights_desc(), cpu());
        dnnl::reorder(plain, panel).execute(stream, plain, panel);
        stream.wait();
      }
    }
  }

  void run(const Call& call, void* const* buffers) {
    const int64_t panels = panels_.empty() ? call.batch : std::ssize(panels_);
    const int64_t rows = ceil_div(call.m, call.threads / std::gcd(panels, call.threads));
    const int64_t bands = ceil_div(call.m, rows);
    runtime::in_parallel(panels * bands, call.threads, [&](int64_t piece) {
      const WithoutOpenMp alone;
      const int64_t first = piece % bands * rows;
      run_piece(call, buffers, piece / bands, first, std::min(rows, call.m - first));
    });
  }

 private:
  struct Shaped {
    std::array<int64_t, 3> key;
    dnnl::matmul::primitive_desc description;
    dnnl::matmul primitive{description};
  };

  void run_piece(const Call& call, void* const* buffers, int64_t panel, int64_t row, int64_t rows) {
    constexpr int64_t kSumBytes = 4;
    const auto dtype = static_cast<DType>(call.dtype);
    const int64_t width = panels_.empty() ? call.n : width_, across = ceil_div(call.n, width);
    const int64_t column = panel % across * width;
    row += panel / across * call.m;
    Call piece = call;
    piece.m = rows;
    piece.n = std::min(width, call.n - column);
    const memory b = panels_.empty()
                         ? memory(matrix(call.k, call.n, dtype), cpu(),
                                  at_byte(buffers[1], panel * call.k * call.n * size_of(dtype)))
                         : panels_[panel];
    const std::shared_ptr<const Shaped> shaped = find(piece, b.get_desc());
    const auto& description = shaped->description;
    // Not every version has fast code for a result with gaps, so a panel's goes through scratch.
    const int64_t staged =
        across > 1 ? round_up(rows * piece.n * kSumBytes, runtime::kAlignment) : 0;
    const memory::desc own = description.scratchpad_desc();
    std::byte* scratch = scratchpad(staged + static_cast<int64_t>(own.get_size()));
    std::byte* c = at_byte(buffers[2], (row * call.n + column) * kSumBytes);
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SRC,
         {description.src_desc(), cpu(), at_byte(buffers[0], row * call.k * size_of(dtype))}},
        {DNNL_ARG_WEIGHTS, b},
        {DNNL_ARG_DST, {description.dst_desc(), cpu(), staged > 0 ? scratch : c}},
        {DNNL_ARG_SCRATCHPAD, {own, cpu(), scratch + staged}}};
    if (call.has_bias != 0)
      arguments[DNNL_ARG_BIAS] = {description.bias_desc(), cpu(),
                                  at_byte(buffers[3], column * kSumBytes)};
    dnnl::stream stream(cpu());
    shaped->primitive.execute(stream, arguments);
    stream.wait();
    for (int64_t n = 0; staged > 0 && n < rows; ++n)
      std::memcpy(c + n * call.n * kSumBytes, scratch + n * piece.n * kSumBytes,
                  piece.n * kSumBytes);
  }

  std::shared_ptr<const Shaped> find(const Call& call, const memory::desc& b) {
    const std::array key = {call.m, call.n, call.k};
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(recent_, key, &Shaped::key);
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      recent_.push_front(std::make_shared<Shaped>(Shaped{key, describe(call, b)}));
      if (recent_.size() > kMaxShapes) recent_.pop_back();
    }
    return recent_.front();
  }

  /// For each matrix in turn.
  std::vector<memory> panels_;
  int64_t width_ = 0;
  /// The caller's `ForkGuard` covers its team. One of a worker's own would wait for a fork that
  /// waits for the caller.
  std::mutex mutex_;
  std::list<std::shared_ptr<const Shaped>> recent_;
};

double activate(GemmActivation activation, double x) {
  switch (activation) {
    case GemmActivation::relu: return x < 0 ? 0 : x;
    case GemmActivation::tanh: return std::tanh(x);
    case GemmActivation::sigmoid: return 1 / (1 + std::exp(-x));
    default: return x;
  }
}

/// A product over nothing. oneDNN 2.6 crashes on it, or leaves the result unwritten.
void write_empty_sums(const Call& call, void* const* buffers) {
  for (int64_t at = 0; at < call.batch * call.m * call.n; ++at) {
    const float sum = call.has_bias != 0 ? static_cast<const float*>(buffers[3])[at % call.n] : 0;
    static_cast<float*>(buffers[2])[at] =
        static_cast<float>(activate(static_cast<GemmActivation>(call.activation), sum));
  }
}

/// Whether it keeps NaN, saturates, and is within four units in the last place from tiny to large.
bool is_faithful(GemmActivation activation) {
  std::vector<float> inputs = {0, std::numeric_limits<float>::quiet_NaN(), INFINITY, -INFINITY};
  for (int step = -160; step < 56; ++step) {
    append(inputs, std::array{std::exp2(static_cast<float>(step) / 8),
                              -std::exp2(static_cast<float>(step) / 8)});
  }
  std::vector<float> outputs(inputs.size());
  float one = 1;
  const Call call{0,
                  1,
                  1,
                  std::ssize(inputs),
                  1,
                  static_cast<int64_t>(DType::f32),
                  0,
                  0,
                  static_cast<int64_t>(activation),
                  1};
  Product(call, nullptr)
      .run(call, std::array<void*, 3>{&one, inputs.data(), outputs.data()}.data());
  return std::ranges::equal(inputs, outputs, [&](double x, double y) {
    const double right = activate(activation, x);
    return std::isnan(x)
               ? std::isnan(y)
               : y == right || std::abs(y - right) <= 0x1p-22 * std::abs(right) + 0x1p-126;
  });
}

constexpr Call kTrialOfBytes{0, 1, 64, 64, 2049, static_cast<int64_t>(DType::i8), 1, 0, 0, 1};

/// Without VNNI oneDNN lets pairs saturate, and a detour through floats would lose this odd sum.
bool is_exact_with(int8_t weight) {
  const Call& call = kTrialOfBytes;
  std::vector<uint8_t> a(call.m * call.k, UINT8_MAX);
  std::vector<int8_t> b(call.k * call.n, weight);
  std::vector<int32_t> c(call.m * call.n);
  Product(call, b.data()).run(call, std::array<void*, 3>{a.data(), b.data(), c.data()}.data());
  return std::ranges::all_of(c, [&](int64_t sum) { return sum == call.k * UINT8_MAX * weight; });
}

bool uses_amx() {
  const Call& call = kTrialOfBytes;
  const auto description = describe(call, matrix(call.k, call.n, DType::i8, true));
  return std::string_view(description.impl_info_str()).find("amx") != std::string_view::npos;
}

/// Without the instructions, oneDNN refuses bf16 or is several times slower at it than at f32.
bool has_fast_bf16() {
  const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

}  // namespace

void onednn_gemm(runtime::Frame* frame, void* const* buffers, const int64_t* integers) {
  Call call{};
  std::memcpy(&call, integers, sizeof call);
  if (call.batch * call.m * call.n * call.k == 0) return write_empty_sums(call, buffers);
  try {
    const runtime::ForkGuard guard;
    const WithoutOpenMp alone;
    call.threads = std::clamp<int64_t>(call.threads, 1, frame->threads);
    const auto make = [&] { return std::make_shared<Product>(call, buffers[1], frame->threads); };
    frame->shared->get<Product>(call.number, make).run(call, buffers);
  } catch (const std::exception& error) {
    // No exception may cross generated code.
    thread_local std::string message;
    message = fmt::format("oneDNN failed on a product of {}x{} and {}x{}: {}", call.m, call.k,
                          call.k, call.n, error.what());
    frame->failure = message.c_str();
    frame->fault = -1;
  }
}

const runtime::GemmAbilities& onednn_abilities() {
  static const runtime::GemmAbilities kAbilities = [] {
    const WithoutOpenMp alone;
    runtime::GemmAbilities found{has_fast_bf16()};
    for (const auto activation :
         {GemmActivation::relu, GemmActivation::tanh, GemmActivation::sigmoid}) {
      if (is_faithful(activation)) found.activations |= 1U << static_cast<int>(activation);
    }
    found.largest_weight = is_exact_with(127) ? 128 : is_exact_with(63) ? 64 : 0;
    found.amx = uses_amx();
    return found;
  }();
  return kAbilities;
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace cinter::backends
