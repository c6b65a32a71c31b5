#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cinter/passes.h"

namespace cinter {

/// The instructions that generated code may use. `portable` is the architecture's baseline.
enum class Isa { native, portable, avx2, avx512, avx512_bf16, avx2_vnni, avx512_vnni };

/// How products with constant weights, and embeddings, compute. `bf16` and `f16` store the weights
/// in 16 bits, and still sum in float32. `int8` rounds both factors to 8 bits, and sums in int32.
enum class Precision { f32, bf16, int8, f16 };

/// What `tune` chose for one model. `cinter/tune.h` reads and writes it.
struct Tuning {
  /// A digest of that model.
  std::string model;
  /// By layer. One that is not listed has `Options::precision`.
  std::map<std::string, Precision> precisions;
  /// By stage, where timing found a better plan than the default. They hold only for `machine`.
  std::map<std::string, std::string> plans = {};
  std::string machine = {};
};

/// Who computes large matrix products: generated code, oneDNN, or whichever is faster at the size.
enum class Gemm { automatic, jit, onednn };

/// How a program is compiled and run.
struct Options {
  /// The most threads that one run uses. 0 stands for the CPUs that the process may use.
  int threads = 0;
  Isa isa = Isa::native;
  Precision precision = Precision::f32;
  Gemm gemm = Gemm::automatic;
  /// Runs the kernels for AVX-512 bf16 on any CPU, slowly, with those instructions spelled out.
  bool emulate_bf16 = false;
  /// The pattern passes to run, by name. Unset runs them all, and an empty list runs none.
  std::optional<std::vector<std::string>> passes;
  /// Times every kernel, for `Context::profile`.
  bool profile = false;
  /// Keeps compiled code on disk, for later processes.
  bool cache = true;
  /// Shows what a compile of more than a second is doing, if standard error is a terminal.
  bool progress = false;
  /// Treats denormal floats as zero during a run, on all its threads. Some CPUs take many times as
  /// long over them, and a recurrent state that decays in silence ends among them.
  bool flush_denormals = false;
  /// Runs the kernels for VNNI on any CPU, slowly, with its instruction spelled out.
  bool emulate_vnni = false;
  /// Compiling throws `InputError` if it was made for another model.
  std::optional<Tuning> tuning = std::nullopt;
  /// A file's random operators that have no seed of their own draw anew in every run. With this,
  /// the first, second and later runs of a model draw the same in every process.
  std::optional<uint64_t> seed = std::nullopt;
  /// Lets large float32 convolutions use Winograd's method. It rounds a few times as much, and a
  /// NaN or an infinity reaches a few positions further.
  bool winograd = true;
  /// These run in their order, before the built-in ones. `passes` selects among them too.
  std::vector<CustomPass> custom_passes = {};
};

}  // namespace cinter
