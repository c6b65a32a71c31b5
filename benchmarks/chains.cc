// How the time of a compile grows with the length of a graph.
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

constexpr int64_t kWidth = 16;

/// One kind of node, over [rows, kWidth, kWidth].
struct Link {
  const char* name;
  Value (*build)(NetBuilder& b, const Value& x, int n);
};

const Link kLinks[] = {
    {"activations",
     [](NetBuilder& b, const Value& x, int n) { return n % 2 == 0 ? b.tanh(x) : b.mish(x); }},
    {"biases", [](NetBuilder& b, const Value& x,
                  int) { return b.add(x, b.constant(random_tensor({kWidth}))); }},
    {"views", [](NetBuilder& b, const Value& x,
                 int n) { return n % 2 == 0 ? b.transpose(x, {0, 2, 1}) : b.reverse(x, {1}); }},
    {"slices", [](NetBuilder& b, const Value& x, int) { return b.slice(x, {0}, {1}, {-1}); }},
    {"concats",
     [](NetBuilder& b, const Value& x, int) {
       return b.concat({b.slice(x, {2}, {1}, {kWidth}), b.slice(x, {2}, {0}, {1})}, 2);
     }},
    {"softmaxes", [](NetBuilder& b, const Value& x, int) { return b.softmax(x); }},
    {"layers",
     [](NetBuilder& b, const Value& x, int) {
       return b.fc(x, b.constant(random_tensor({kWidth, kWidth}, kWidth)),
                   b.constant(random_tensor({kWidth})), 2);
     }},
};

Program chain(const Link& link, int length) {
  NetBuilder net;
  Value y = net.create_input(DType::f32, {"rows", kWidth, kWidth}, "x");
  for (int n = 0; n < length; ++n) y = link.build(net, y, n);
  return net.build({{"y", y}});
}

[[maybe_unused]] const bool kAdded = [] {
  for (const Link& link : kLinks) {
    for (const int length : {500, 5000}) {
      add(std::string("chain/") + link.name + "/" + std::to_string(length), 1, 0,
          [=] { return compiles(chain(link, length)); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace cinter::bench
