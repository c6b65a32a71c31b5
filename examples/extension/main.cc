// Adds an operator, softsign, and a pass that finds it spelled out.
#include <cinter/cinter.h>
#include <cinter/custom_op.h>

#include <algorithm>
#include <iostream>

namespace {

using namespace cinter;

/// x / (1 + |x|) for each element of a matrix, with its rows shared among the threads.
lang::Schedule softsign(lang::Function& f, const std::vector<lang::Buffer>& in) {
  const lang::Buffer& x = in.at(0);
  const lang::Axis i("i", x.shape().at(0)), j("j", x.shape().at(1));
  const lang::Buffer y = f.compute("y", {i, j}, x(i, j) / (1 + abs(x(i, j))));
  lang::Schedule schedule(f, {y});
  schedule.parallel(y, i);
  schedule.vectorize(y, j);
  return schedule;
}

/// x / (abs(x) + 1) -> softsign(x).
Rewrite find_softsign(const Value& root, Matcher& graph) {
  const auto quotient = graph.match(root, "div");
  if (!quotient) return NoMatch{};
  const auto sum = graph.match(quotient->at(1), "add");
  if (!sum) return NoMatch{};
  const Value& x = quotient->at(0);
  if (graph.match(sum->at(0), "abs") != Values{x}) return NoMatch{};
  const auto addend = graph.number(sum->at(1));
  if (!addend || addend->real() != 1) return Declined{"it does not add 1"};
  if (x.rank() != 2) return Declined{"it is no matrix"};
  return graph.builder().custom({"softsign", softsign}, {x})[0];
}

}  // namespace

int main() {
  // This could as well come from `read_program`.
  NetBuilder b;
  const Value x = b.scale(b.create_input("float32", {"batch", 3}, "x"), 2);
  const Value y = b.divide(x, b.add(b.abs(x), b.fill_constant({}, 1, "float32")));
  const Program program = b.build({{"y", b.relu(y)}});

  const Options options{.custom_passes = {{"softsign_pass", 1, find_softsign}}};
  std::cout << explain(program, options);

  const Tensor input = Tensor::from({1, 3}, std::vector{-1.0F, 0.5F, 1.5F});
  const Tensor result = compile(program, options).run({{"x", input}}).at("y");
  return std::ranges::equal(result.values<float>(), std::vector{0.0F, 0.5F, 0.75F}) ? 0 : 1;
}
