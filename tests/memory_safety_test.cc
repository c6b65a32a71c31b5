// The random graphs and schedules run against guard pages too. These are the plain cases.
#include "tests/support/guarded.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

/// a * b, and (a * b) * transpose(b), whose first product lives in the workspace.
frontend::Lowered products() {
  NetBuilder net;
  const Value a = net.create_input(DType::f32, {"m", "k"}, "a"),
              b = net.create_input(DType::f32, {"k", "n"}, "b");
  const Value flipped = net.transpose(b, {1, 0});
  const Program program =
      net.build({{"flipped", flipped}, {"twice", net.matmul(net.matmul(a, b), flipped)}});
  return frontend::lower(program.source(), options());
}

TEST(TailConformance, NothingOutsideABufferIsTouched) {
  frontend::Lowered lowered = products();
  separate_slots(lowered);
  GuardedModel model(lowered, options());
  Random random;
  for (const int64_t m : {1, 13, 17}) {
    for (const int64_t n : {1, 15, 16, 17, 33}) {
      const Tensor x = random.normal({m, 13}), y = random.weight({13, n});
      Tensor flipped(DType::f32, {n, 13});
      for (int64_t k = 0; k < y.size(); ++k) flipped.set(k % n * 13 + k / n, y.at(k));
      for (const Side side : {Side::front, Side::back}) {
        const Tensors outputs = model.run({{"a", x}, {"b", y}}, side).value();
        EXPECT_TRUE(close(outputs.at("flipped"), flipped, 0, 0));
        EXPECT_TRUE(
            close(outputs.at("twice"), reference_product(reference_product(x, y), flipped)));
      }
    }
  }
}

TEST(GuardPagesDeathTest, CatchAWorkspaceThatIsTooSmall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  frontend::Lowered lowered = products();
  for (std::vector<Index>& tenants : lowered.module.slots) tenants = {64};
  GuardedModel model(lowered, options());
  const Tensor x = Random().normal({16, 16});
  EXPECT_DEATH(model.run({{"a", x}, {"b", x}}, Side::back), "");
}

}  // namespace
}  // namespace cinter::test
