// The .npy format, and the limits on every kind of file.
#include "frontend/formats/files.h"

#include "frontend/formats/npy.h"
#include "runtime/support.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/paddle_writer.h"

namespace cinter::test {
namespace {

namespace fs = std::filesystem;
using formats::parse_npy;

/// With no padding, so the data is not aligned.
std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  for (size_t n = 0; n < length.size(); ++n) length[n] = static_cast<char>(header.size() >> 8 * n);
  return "\x93NUMPY" + std::string{version, 0} + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr,
                     fortran ? "True" : "False", shape);
}

auto parsing(const std::string& bytes) {
  return [bytes] { parse_npy(bytes); };
}

TEST(Npy, EveryVersionStatesWhereItsDataStarts) {
  for (const auto& [version, padding] : {std::pair(1, 0), {1, 300}, {2, 70000}, {3, 1}}) {
    const std::string text = header("'|u1'", "(3,)") + std::string(padding, ' ');
    EXPECT_TRUE(close(parse_npy(npy(text, {7, 8, 9}, static_cast<char>(version))),
                      Tensor::from({3}, Ints{7, 8, 9})));
  }
  EXPECT_THAT(parsing(npy(header("'|u1'", "()"), "a", 4)), throws<FileError>("version 4"));
}

TEST(Npy, TheHeaderIsAPythonLiteral) {
  for (const char* text : {"{'shape': (1, 2), 'fortran_order': False, 'descr': '|i1'}",
                           R"({"descr":"i1","fortran_order":False,"shape":(1,2,)})",
                           " {\t'descr' : '=i1',\r\n'shape': (1L, 2L), 'fortran_order': True}"}) {
    EXPECT_TRUE(close(parse_npy(npy(text, {1, -2})), Tensor::from({1, 2}, Ints{1, -2}))) << text;
  }
  for (const char* text : {"{'shape': (1, 2), 'fortran_order': true, 'descr': '|i1'}",
                           "{'shape': (1 2), 'fortran_order': False, 'descr': '|i1'}",
                           "{'shape': (1, 2), 'descr': '|i1'}"}) {
    EXPECT_THAT(parsing(npy(text, {1, 2})), throws<FileError>("its header")) << text;
  }
}

TEST(Npy, ScalarsAndEmptyArrays) {
  EXPECT_TRUE(close(parse_npy(npy(header("'<i2'", "()"), {1, 2})), Tensor::scalar(513)));
  for (const bool fortran : {false, true}) {
    EXPECT_EQ(parse_npy(npy(header("'<f2'", "(0, 3000000000)", fortran))).str(),
              "float16[0,3000000000]");
  }
  EXPECT_THAT(formats::to_npy(Tensor(DType::f32, {3})), testing::HasSubstr("'shape': (3,)"));
}

TEST(Npy, FortranOrderAndBigEndian) {
  const Tensor transposed = parse_npy(npy(header("'|u1'", "(3, 2)", true), {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(close(transposed, Tensor::from({3, 2}, Ints{0, 3, 1, 4, 2, 5})));
  const std::string shorts = {0, 0, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 1, 0};
  EXPECT_TRUE(close(parse_npy(npy(header("'>i2'", "(2, 2, 2)", true), shorts)),
                    Tensor::from({2, 2, 2}, Ints{0, 4, 2, 6, 1, 5, 3, 256})));
  EXPECT_TRUE(
      close(parse_npy(npy(header("'>f8'", "(1,)"), {-64, 4, 0, 0, 0, 0, 0, 0})), Reals{-2.5}));
}

TEST(Npy, OtherElementsThanNumbersAreRefused) {
  for (const char* descr : {"'|O'", "'<V2'", "'<c8'", "'<U2'", "'<f16'", "''", "[('a', '<i2')]"})
    EXPECT_THAT(parsing(npy(header(descr, "()"), "ab")), throws<FileError>("not plain numbers"));
  EXPECT_THAT(parsing(npy(header("'<V2'", "()"), "ab")), throws("save bfloat16 as float32"));
  EXPECT_THAT(parsing("PK\3\4"), throws<FileError>(".npz"));
}

TEST(Npy, ClaimedSizesAreCheckedBeforeAllocating) {
  const std::string whole = npy(header("'<i2'", "(2,)"), "abcd");
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_THROW(parse_npy(whole.substr(0, length)), FileError) << length;
  const auto claiming = [](const std::string& shape) {
    return parsing(npy(header("'<f4'", shape)));
  };
  EXPECT_THAT(claiming("(99999999999,)"), throws<FileError>("truncated"));
  EXPECT_THAT(claiming("(4294967296, 4294967296)"), throws("limit of 1 TiB"));
  EXPECT_THAT(claiming("(-1,)"), throws("negative"));
  EXPECT_THAT(claiming("(" + join(Ints(33, 1)) + ")"), throws("limit of 32"));
}

TEST(Files, PathsMayHoldSpacesAndAnyScript) {
  const TemporaryFolder folder;
  const std::string inner = "模型 v=2, نموذج/";
  fs::create_directory(folder.path() / inner);
  PaddleWriter paddle;
  paddle.input("x", DType::f32, {2}).parameter("w", floats({2}, {10, 20})).output("y");
  paddle.op("elementwise_add", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"y"}}});
  folder.write(inner + "μοντέλο 1.pdmodel", paddle.program());
  folder.write(inner + "μοντέλο 1.pdiparams", paddle.combined_parameters());
  const fs::path x = folder.write(inner + "вход 1.npy", formats::to_npy(floats({2}, {1, 2})));
  const fs::path y = folder.path() / inner / "not UTF-8 \xE9.npy";
  const Outcome outcome = run_cinter(
      {"run", folder.path() / inner, "--input", "x=" + x.string(), "--output", "y=" + y.string()});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(close(parse_npy(formats::read_file(y)), Reals{11, 22}));
}

TEST(Limits, OfAModelsFile) {
  const TemporaryFolder folder;
  const auto reading = [&](const std::string& name, const std::string& bytes) {
    return [path = folder.write(name, bytes)] { read_program(path); };
  };
  // A graph or a block of 2,000,002 bytes, with two for each empty node.
  const auto too_many = [](char graph_tag, char node_tag) {
    std::string graph = {graph_tag, '\x82', '\x89', '\x7A'};
    for (int n = 0; n < 1'000'001; ++n) graph += {node_tag, 0};
    return graph;
  };
  const auto refused = throws<UnsupportedError>("more than 1000000 nodes");
  EXPECT_THAT(reading("m.onnx", OnnxWriter().bytes() + too_many(0x3A, 0x0A)), refused);
  EXPECT_THAT(reading("m.pdmodel", too_many(0x0A, 0x22)), refused);

  PaddleWriter wide;
  for (int n = 0; n <= 10'000; ++n) wide.input(std::to_string(n), DType::f32, {});
  EXPECT_THAT([&] { wide.read(); }, throws<UnsupportedError>("more than 10000 inputs"));
  EXPECT_THAT([] { PaddleWriter().input("x", DType::f32, Ints(33, 1)).output("x").read(); },
              throws("rank 33 is over the limit of 32"));

  const auto huge = reading("huge.onnx", "");
  fs::resize_file(folder.path() / "huge.onnx", uintmax_t{1} << 31);  // It takes no space.
  EXPECT_THAT(huge, throws<FileError>("limit of 2 GiB"));
}

/// `grow` is applied 40 times to the length of an input, and the result decides a shape.
Model with_grown_size(const std::function<std::string(OnnxWriter&, const std::string&)>& grow) {
  OnnxWriter onnx;
  std::string size = onnx.op("Shape", {onnx.input("x", DType::f32, {"n"})});
  for (int n = 0; n < 40; ++n) size = grow(onnx, size);
  onnx.output(onnx.op("ConstantOfShape", {size}));
  return onnx.load();
}

TEST(Limits, AnIntricateFormulaForASizeIsSpecialised) {
  const auto length = [](const Model& model, int64_t n) {
    return model.run({{"x", Tensor(DType::f32, {n})}}).at("y").size();
  };
  const Model squares = with_grown_size(
      [](OnnxWriter& onnx, const std::string& size) { return onnx.op("Mul", {size, size}); });
  EXPECT_EQ(length(squares, 1), 1);
  const Model folds = with_grown_size([](OnnxWriter& onnx, const std::string& size) {
    return onnx.op("Abs", {onnx.op("Sub", {size, onnx.constant(Tensor::scalar(int64_t{1}))})});
  });
  EXPECT_EQ(length(folds, 47), 7);
  EXPECT_EQ(length(folds, 3), 1);
}

TEST(Limits, OfTheFormulaForASize) {
  OnnxWriter onnx;
  Shape open;
  for (int d = 0; d < 30; ++d) open.emplace_back(fmt::format("n{}", d));
  const std::string padded = onnx.op(
      "Pad", {onnx.input("x", DType::f32, open), onnx.constant(Tensor::from({60}, Ints(60, 1)))});
  onnx.output(onnx.op("Flatten", {padded}));
  EXPECT_THAT([&] { onnx.load(); }, throws<UnsupportedError>("too intricate"));
}

TEST(Limits, OfTheWorkThatASmallFileCanAskFor) {
  OnnxWriter onnx;
  const std::string many =
      onnx.op("ConstantOfShape", {onnx.constant(Tensor::from({1}, Ints{1LL << 36}))});
  const std::string size = onnx.op("Cast", {onnx.op("ReduceMax", {many})}, {{"to", 7}});
  onnx.output(onnx.op("ConstantOfShape", {size}));
  EXPECT_THAT([&] { onnx.load(); }, throws<UnsupportedError>("too much work"));

  OnnxWriter deep(11);
  deep.output(deep.op("Unsqueeze", {deep.constant(Tensor())}, {{"axes", Ints(100000, 0)}}));
  EXPECT_THAT([&] { deep.load(); }, throws("100000 new axes are over the limit"));

  PaddleWriter paddle;
  paddle.input("x", DType::f32, {-1}).output("y");
  paddle.op("split", {{"X", {"x"}}}, {{"Out", {"y"}}}, {{"num", INT32_MAX}});
  EXPECT_THAT([&] { compile(paddle.read()).run({{"x", Tensor()}}); }, throws("1 outputs for"));
}

}  // namespace
}  // namespace cinter::test
