#include "frontend/compile/settings.h"

#include <array>
#include <charconv>
#include <sstream>

#include "cinter/tune.h"
#include "runtime/support.h"

namespace cinter::frontend {
namespace {

template <class Integer>
std::optional<Integer> parse_count(std::string_view value) {
  Integer count = 0;
  const char* const end = value.data() + value.size();
  const auto [next, error] = std::from_chars(value.data(), end, count);
  return error == std::errc() && next == end && !value.starts_with('-') ? std::optional(count)
                                                                        : std::nullopt;
}

std::vector<std::string> parse_passes(std::string_view value) {
  std::vector<std::string> names;
  std::istringstream list{std::string(value)};
  for (std::string name; std::getline(list, name, ',');) {
    if (name != "none") names.push_back(name);
  }
  return names;
}

}  // namespace

std::string_view name_of(Precision precision) {
  constexpr std::array kNames = {"f32", "bf16", "int8", "f16"};  // In the enum's order.
  return kNames.at(static_cast<size_t>(precision));
}

Precision parse_precision(std::string_view name) {
  return choose<Precision, InputError>("precision", name,
                                       {{"f32", Precision::f32},
                                        {"bf16", Precision::bf16},
                                        {"f16", Precision::f16},
                                        {"int8", Precision::int8}});
}

void Settings::set(std::string_view name, std::string_view value) {
  const auto flag = [&] {
    return choose<bool, InputError>(name, value, {{"0", false}, {"1", true}});
  };
  if (name == "threads") {
    const auto threads = parse_count<int>(value);
    if (!threads) fail<InputError>("cannot run on \"{}\" threads", value);
    options.threads = *threads;
  } else if (name == "seed") {
    options.seed = parse_count<uint64_t>(value);
    if (!options.seed) fail<InputError>("the seed \"{}\" is no whole number below 2^64", value);
  } else if (name == "isa") {
    options.isa = choose<Isa, InputError>(name, value,
                                          {{"native", Isa::native},
                                           {"portable", Isa::portable},
                                           {"avx2", Isa::avx2},
                                           {"avx2_vnni", Isa::avx2_vnni},
                                           {"avx512", Isa::avx512},
                                           {"avx512_vnni", Isa::avx512_vnni},
                                           {"avx512_bf16", Isa::avx512_bf16}});
  } else if (name == "precision") {
    options.precision = parse_precision(value);
  } else if (name == "tuning") {
    options.tuning = read_tuning(value);
  } else if (name == "tuning-text") {
    options.tuning = parse_tuning(value);
  } else if (name == "gemm") {
    options.gemm = choose<Gemm, InputError>(
        name, value, {{"auto", Gemm::automatic}, {"jit", Gemm::jit}, {"onednn", Gemm::onednn}});
  } else if (name == "passes") {
    options.passes = parse_passes(value);
  } else if (name == "cache") {
    options.cache = flag();
  } else if (name == "profile") {
    options.profile = flag();
  } else if (name == "progress") {
    options.progress = flag();
  } else if (name == "flush-denormals" || name == "flush_denormals") {
    options.flush_denormals = flag();
  } else if (name == "winograd") {
    options.winograd = flag();
  } else if (name == "params") {
    reading.params = value;
  } else if (name == "output") {
    reading.outputs.emplace_back(value);
  } else {
    fail<InputError>(
        "unknown option \"{}\"; the options are threads, isa, precision, tuning, gemm, passes, "
        "cache, profile, progress, flush-denormals, seed, winograd, params and output",
        name);
  }
}

}  // namespace cinter::frontend
