#pragma once

#include <string>

namespace cinter {

/// An activation function with its parameters. The factories have Paddle's defaults.
struct Activation {
  enum class Kind {
    identity,
    relu,
    leaky_relu,
    relu6,
    clip,
    abs,
    sqrt,
    tanh,
    sigmoid,
    hard_sigmoid,
    swish,
    hard_swish,
    gelu_erf,
    gelu_tanh,
    softplus,
    mish,
  };

  Kind kind = Kind::identity;
  double alpha = 0, beta = 0, gamma = 0;

  static Activation identity() { return {}; }
  static Activation relu() { return {Kind::relu}; }
  static Activation leaky_relu(double alpha = 0.02) { return {Kind::leaky_relu, alpha}; }
  static Activation relu6(double threshold = 6) { return {Kind::relu6, threshold}; }
  static Activation clip(double min, double max) { return {Kind::clip, min, max}; }
  static Activation abs() { return {Kind::abs}; }
  static Activation sqrt() { return {Kind::sqrt}; }
  static Activation tanh() { return {Kind::tanh}; }
  static Activation sigmoid() { return {Kind::sigmoid}; }
  static Activation hard_sigmoid(double slope = 0.2, double offset = 0.5) {
    return {Kind::hard_sigmoid, slope, offset};
  }
  static Activation swish(double beta = 1) { return {Kind::swish, beta}; }
  static Activation hard_swish(double threshold = 6, double scale = 6, double offset = 3) {
    return {Kind::hard_swish, threshold, scale, offset};
  }
  static Activation gelu(bool approximate = false) {
    return {approximate ? Kind::gelu_tanh : Kind::gelu_erf};
  }
  static Activation softplus() { return {Kind::softplus}; }
  /// Above `threshold`, x stands in for softplus(x).
  static Activation mish(double threshold = 20) { return {Kind::mish, threshold}; }

  /// By Paddle's name, with its default parameters. "" is the identity.
  static Activation named(const std::string& name);
  /// The name of Paddle's op.
  std::string name() const;

  bool operator==(const Activation&) const = default;
};

/// The attributes of Paddle's `gru` family. The reset gate acts before the recurrent product.
struct GruOptions {
  bool is_reverse = false;
  /// The update gate keeps the old state, as in ONNX. Otherwise it admits the candidate.
  bool origin_mode = false;
  Activation gate_activation = Activation::sigmoid();
  Activation activation = Activation::tanh();

  bool operator==(const GruOptions&) const = default;
};

}  // namespace cinter
