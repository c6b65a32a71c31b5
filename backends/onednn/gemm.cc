#include "backends/onednn/gemm.h"

#include <omp.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <list>
#include <map>

#include "backends/onednn/versions.h"
#include "runtime/call/shared_state.h"
#include "runtime/support.h"
#include "runtime/tensor/memory.h"
#include "runtime/threads/denormals.h"

namespace cinter::backends {
namespace {

using dnnl::memory;
using runtime::GemmActivation;
using Call = runtime::GemmCall<int64_t>;

/// For each product. The one that was used longest ago goes first.
constexpr size_t kMaxShapes = 8;
/// The row count for which the weights' layout is chosen. It then serves all others.
constexpr int64_t kTypicalRows = 256;

const dnnl::engine& cpu() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

/// How many of `threads` OpenMP is sure to grant. oneDNN divides its work when it plans, and the
/// share of a thread that it does not get is never computed.
int64_t certain_threads(int64_t threads) {
  if (omp_get_level() > 0 || omp_get_max_active_levels() == 0) return 1;
  return runtime::usable_threads(std::min<int64_t>(threads, omp_get_thread_limit()));
}

/// oneDNN takes its thread count from OpenMP, when it plans and when it runs.
class ThreadCount {
 public:
  explicit ThreadCount(int64_t threads) {
    omp_set_num_threads(static_cast<int>(threads));
    omp_set_dynamic(0);
  }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() {
    omp_set_num_threads(callers_);
    omp_set_dynamic(was_dynamic_);
  }

 private:
  int callers_ = omp_get_max_threads();
  int was_dynamic_ = omp_get_dynamic();
};

/// oneDNN runs its own parallel regions, so OpenMP's threads keep the caller's way with denormals
/// between two of ours.
class SharedDenormalMode {
 public:
  explicit SharedDenormalMode(int64_t threads) : threads_(static_cast<int>(threads)) { set(mode_); }
  SharedDenormalMode(const SharedDenormalMode&) = delete;
  SharedDenormalMode& operator=(const SharedDenormalMode&) = delete;
  ~SharedDenormalMode() { set(0); }

 private:
  void set(unsigned mode) const {
    if (mode_ == 0 || threads_ == 1) return;
#pragma omp parallel num_threads(threads_)
    if (omp_get_thread_num() > 0) runtime::set_denormal_mode(mode);
  }

  int threads_;
  unsigned mode_ = runtime::denormal_mode();
};

memory::desc matrices(const Call& call, int64_t rows, int64_t columns, DType dtype,
                      bool any_layout = false) {
  using Tag = memory::format_tag;
  using Type = memory::data_type;
  static const std::map<DType, Type> kTypes = {{DType::f32, Type::f32},
                                               {DType::bf16, Type::bf16},
                                               {DType::u8, Type::u8},
                                               {DType::i8, Type::s8},
                                               {DType::i32, Type::s32}};
  const Type type = kTypes.at(dtype);
  if (call.batch == 1) return {{rows, columns}, type, any_layout ? Tag::any : Tag::ab};
  return {{call.batch, rows, columns}, type, any_layout ? Tag::any : Tag::abc};
}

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
  memory::desc bias;
  if (call.has_bias != 0) {
    bias = call.batch == 1
               ? memory::desc({1, call.n}, memory::data_type::f32, memory::format_tag::ab)
               : memory::desc({1, 1, call.n}, memory::data_type::f32, memory::format_tag::abc);
  }
  const auto dtype = static_cast<DType>(call.dtype);
  const bool is_bytes = dtype == DType::i8;
  return describe_matmul(cpu(), matrices(call, call.m, call.k, is_bytes ? DType::u8 : dtype), b,
                         bias, matrices(call, call.m, call.n, is_bytes ? DType::i32 : DType::f32),
                         attributes);
}

/// A thread runs one product at a time, so this is the running call's own.
void* scratchpad(size_t bytes) {
  thread_local std::shared_ptr<std::byte> block;
  thread_local size_t capacity = 0;
  if (bytes > capacity) {
    block = runtime::allocate(static_cast<int64_t>(bytes));
    capacity = bytes;
  }
  return block.get();
}

/// One product of a model: its weights in oneDNN's layout, and primitives for recent shapes.
class Product {
 public:
  Product(Call call, void* b) {
    if (call.b_is_constant == 0) return;
    const auto dtype = static_cast<DType>(call.dtype);
    call.m = kTypicalRows;
    weights_ =
        memory(describe(call, matrices(call, call.k, call.n, dtype, true)).weights_desc(), cpu());
    memory plain(matrices(call, call.k, call.n, dtype), cpu(), b);
    dnnl::stream stream(cpu());
    dnnl::reorder(plain, weights_).execute(stream, plain, weights_);
    stream.wait();
  }

  void run(const Call& call, void* const* buffers) {
    const std::shared_ptr<const Shaped> shaped = find(call);
    const auto& description = shaped->description;
    const memory::desc scratch = description.scratchpad_desc();
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SRC, {description.src_desc(), cpu(), buffers[0]}},
        {DNNL_ARG_WEIGHTS,
         weights_ ? weights_ : memory(description.weights_desc(), cpu(), buffers[1])},
        {DNNL_ARG_DST, {description.dst_desc(), cpu(), buffers[2]}},
        {DNNL_ARG_SCRATCHPAD, {scratch, cpu(), scratchpad(scratch.get_size())}}};
    if (call.has_bias != 0) arguments[DNNL_ARG_BIAS] = {description.bias_desc(), cpu(), buffers[3]};
    dnnl::stream stream(cpu());
    shaped->primitive.execute(stream, arguments);
    stream.wait();
  }

 private:
  struct Shaped {
    std::array<int64_t, 5> key;
    dnnl::matmul::primitive_desc description;
    dnnl::matmul primitive{description};
  };

  std::shared_ptr<const Shaped> find(const Call& call) {
    const std::array key = {call.batch, call.m, call.n, call.k, call.threads};
    const runtime::Lock lock(mutex_);
    const auto found = std::ranges::find(recent_, key, &Shaped::key);
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      const memory::desc b = weights_
                                 ? weights_.get_desc()
                                 : matrices(call, call.k, call.n, static_cast<DType>(call.dtype));
      recent_.push_front(std::make_shared<Shaped>(Shaped{key, describe(call, b)}));
      if (recent_.size() > kMaxShapes) recent_.pop_back();
    }
    return recent_.front();
  }

  memory weights_;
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
  const auto description = describe(call, matrices(call, call.k, call.n, DType::i8, true));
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
    call.threads = certain_threads(std::min(call.threads, frame->threads));
    const ThreadCount threads(call.threads);
    const SharedDenormalMode denormals(call.threads);
    frame->shared
        ->get<Product>(call.number, [&] { return std::make_shared<Product>(call, buffers[1]); })
        .run(call, buffers);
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
    const ThreadCount threads(1);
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
