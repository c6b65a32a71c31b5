// Running out of isl's operations, at many points of a question.
#include <future>
#include <utility>

#include "cinter/lang.h"
#include "lang/isl/affine.h"
#include "tests/support/reference.h"

namespace cinter::lang {
namespace {

using testing::HasSubstr;

class IslBudget : public testing::Test {
 protected:
  /// On a new thread, which has a budget of its own and remembers no answer. It must still compile
  /// the schedule afterwards.
  void with_own_budget(const std::function<void()>& work) {
    std::async(std::launch::async, [&] {
      const auto usual = isl_budget;
      work();
      isl_budget = usual;
      test::Random random;
      const Tensor x = random.normal({5, 9}), w = random.weight({9, 3});
      EXPECT_TRUE(
          test::close(compile(s).run({{"A", x}, {"B", w}}).at("C"), test::reference_product(x, w)));
    }).get();
  }

  /// Raises the budget until `ask` stops failing for the lack of it, and returns its answer or its
  /// other refusal.
  static std::string first_answer(const std::string& task,
                                  const std::function<std::string()>& ask) {
    for (isl_budget = 1; isl_budget < 1'000'000; isl_budget += 1 + isl_budget / 16) {
      std::string answer;
      try {
        answer = ask();
      } catch (const ScheduleError& error) {
        answer = error.what();
      }
      if (answer == fmt::format("isl cannot {}: it takes over {} operations", task, isl_budget))
        continue;
      EXPECT_GT(isl_budget, 1000) << "the budget stopped nothing, or an answer outlived a failure";
      return answer;
    }
    return "no answer";
  }

  Function f{"matmul"};
  Axis i{"i", "M"}, j{"j", "N"}, k{"k", "K"};
  Buffer a = f.input("A", DType::f32, {"M", "K"}), b = f.input("B", DType::f32, {"K", "N"});
  Buffer c = f.reduce("C", {i, j}, Combine::sum, {k}, a(i, k) * b(k, j));
  Schedule s{f, {c}};
  Axis chunks = s.split(c, k, 4).first;
  const std::string before = s.str();
};

TEST_F(IslBudget, ACommandIsRefusedUntilItIsProvedLegal) {
  with_own_budget([&] {
    // A refusal that left the loop parallel would make the next attempt fail for that.
    EXPECT_EQ(first_answer("analyse C", [&] { return s.parallel(c, i), "legal"; }), "legal");
  });
  EXPECT_THAT(s.str(), HasSubstr("parallel for i"));
}

TEST_F(IslBudget, AnIllegalCommandIsNeverLetThrough) {
  with_own_budget([&] {
    EXPECT_THAT(first_answer("analyse C", [&] { return s.parallel(c, chunks), "legal"; }),
                HasSubstr("C[i, j] is updated in order; loops that can: i, j"));
  });
  EXPECT_EQ(s.str(), before);
}

TEST_F(IslBudget, LoopsAreGeneratedWholeOrNotAtAll) {
  with_own_budget([&] {
    EXPECT_EQ(first_answer("generate the loops of matmul", [&] { return s.str(); }), before);
    isl_budget *= 2;
    for (int n = 0; n < 40; ++n) EXPECT_EQ(s.str(), before) << "each question has a whole budget";
  });
}

TEST_F(IslBudget, AModelFailsToCompileWithTheCause) {
  NetBuilder net;
  const Program program =
      net.build({{"y", net.softmax(net.create_input(DType::f32, {"n", 32}, "x"))}});
  with_own_budget([&] {
    const auto usual = std::exchange(isl_budget, 100);
    EXPECT_THAT([&] { cinter::compile(program); },
                test::throws<ScheduleError>("it takes over 100 operations"));
    isl_budget = usual;
    const Tensors inputs = {{"x", Tensor(DType::f32, {1, 32})}};
    EXPECT_TRUE(
        test::close(cinter::compile(program).run(inputs).at("y"), test::Reals(32, 1.0 / 32)));
  });
}

}  // namespace
}  // namespace cinter::lang
