// What each pattern pass changes in the generated code.
#include <cctype>
#include <set>

#include "cinter/passes.h"
#include "frontend/compile/pipeline.h"
#include "tests/support/generated.h"
#include "tests/support/pass_check.h"

namespace cinter::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

struct Net {
  Random random;
  NetBuilder b;
  Value x = b.create_input(DType::f32, {"n", 12}, "x");

  Value weight(const Ints& shape) { return b.constant(random.weight(shape)); }
  Value product() { return b.mul(x, weight({12, 48})); }
  Value layer() { return b.add(product(), weight({48})); }
  Value fc() { return b.fc(x, weight({12, 48}), weight({48})); }
  Value spelled_mish(const Value& y) { return b.multiply(y, b.tanh(b.softplus(y))); }
  Value gru(const Value& projected) { return b.gru(projected, weight({16, 48}), weight({1, 48})); }
  Value direction(bool is_reverse) {
    return b.fusion_gru(x, weight({12, 48}), weight({16, 48}), weight({1, 48}), {}, {is_reverse});
  }
  Value both_ways(const Value& in, int64_t width) {
    return b.multi_gru(in, {weight({width, 48}), weight({width, 48})},
                       {weight({16, 48}), weight({16, 48})});
  }
  Value normalised_convolution() {
    const Value image = b.reshape(x, {-1, 3, 2, 2});
    return b.batch_norm(b.conv2d(image, weight({16, 3, 2, 2})), weight({16}), weight({16}),
                        weight({16}), b.constant(random.uniform({16}, 0.5, 2)), 1e-5, 0.9, "NCHW",
                        true)[0];
  }
};

struct Case {
  std::string pass;
  Value (*build)(Net& n);

  Names steps(bool with_pass, Gemm gemm = Gemm::jit) const {
    Net n;
    const Program program = n.b.build({{"y", build(n)}});
    const Options chosen{.gemm = gemm, .passes = with_pass ? Names{pass} : Names{}};
    const auto events = frontend::lower(program.source(), chosen).events;
    const auto fired = [](const auto& event) { return event.declined_because.empty(); };
    EXPECT_EQ(std::ranges::any_of(events, fired), with_pass) << pass;
    return steps_of(program, chosen);
  }
};

struct Change : Case {
  testing::Matcher<Names> without, with;
};

const auto kReadsAGrusBias = HasSubstr("float32[1, 48]");
const auto kBiasInEachStep = Contains(AllOf(is_scan(), kReadsAGrusBias));
const auto kBiasInTheProjection =
    AllOf(Not(kBiasInEachStep), Contains(AllOf(Not(is_scan()), kReadsAGrusBias)));

const std::vector<Change> kChanges = {
    {{"fc_gru_fuse_pass", [](Net& n) { return n.gru(n.layer()); }},
     kBiasInEachStep,
     kBiasInTheProjection},
    {{"mul_gru_fuse_pass", [](Net& n) { return n.gru(n.product()); }},
     kBiasInEachStep,
     kBiasInTheProjection},
    // One projection, one scan and the copy of the concat go.
    {{"multi_gru_fuse_pass",
      [](Net& n) { return n.b.concat({n.direction(false), n.direction(true)}, 1); }},
     AllOf(Contains(is_scan()).Times(2), SizeIs(7)),
     AllOf(Contains(is_scan()).Times(1), SizeIs(4))},
    // What is done to the sum before it is stored.
    {{"conv_bn_fuse_pass", [](Net& n) { return n.normalised_convolution(); }},
     Contains(ContainsRegex(R"(\] = \(\(\(%0 - [^()]*\) \* [^()]*\) \+ )")),
     Contains(ContainsRegex(R"(\] = \(%0 \+ [^()]*\))"))},
    {{"fc_act_onednn_fuse_pass", [](Net& n) { return n.spelled_mish(n.fc()); }},
     Contains(AllOf(HasSubstr("tanh("), HasSubstr("log1p("))),
     AllOf(Contains(HasSubstr("exp(")), Each(Not(ContainsRegex("tanh|log"))))},
};

const std::vector<Case> kOnlyNames = {
    {"multi_gru_seq_fuse_pass", [](Net& n) { return n.both_ways(n.both_ways(n.x, 12), 32); }},
    {"fc_fuse_pass", [](Net& n) { return n.b.relu(n.layer()); }},
    {"fc_act_onednn_fuse_pass", [](Net& n) { return n.b.mish(n.fc()); }},
    {"fc_act_onednn_fuse_pass", [](Net& n) { return n.b.tanh(n.fc()); }},
};

/// The words and signs of each line, without the names of kernels and buffers. They are in no
/// order, because names decide the order of a subscript's terms.
std::vector<std::multiset<std::string>> without_names(const Names& steps) {
  std::vector<std::multiset<std::string>> lines(1);
  for (const std::string& step : steps) {
    std::string word;
    for (const char c : step.substr(step.find('\n') + 1) + '\n') {
      if (std::isalnum(c) != 0 || c == '_' || c == '.') {
        word += c;
        continue;
      }
      lines.back().insert({c == '[' ? "" : word, std::string(1, c)});
      word.clear();
      if (c == '\n') lines.emplace_back();
    }
  }
  return lines;
}

TEST(PassKernels, ChangeAsThePassPromises) {
  for (const Change& each : kChanges) {
    EXPECT_THAT(each.steps(false), each.without) << each.pass;
    EXPECT_THAT(each.steps(true), each.with) << each.pass;
  }
}

TEST(PassKernels, StayTheSameWhereThePassOnlyNamesAFusion) {
  for (const Case& each : kOnlyNames) {
    for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
      EXPECT_TRUE(without_names(each.steps(true, gemm)) == without_names(each.steps(false, gemm)))
          << each.pass;
    }
  }
}

TEST(PassKernels, AreKnownForEveryPass) {
  std::set<std::string> passes;
  for (const Case& each : kChanges) passes.insert(each.pass);
  for (const Case& each : kOnlyNames) passes.insert(each.pass);
  EXPECT_THAT(pass_names(), testing::UnorderedElementsAreArray(passes));
}

}  // namespace
}  // namespace cinter::test
