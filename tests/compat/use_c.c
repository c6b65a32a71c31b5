/* A user of the C API of release 0.1.0. It runs in the folder that models.py has filled. */
#include <cinter/c_api.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                  \
  do {                                                                                    \
    if (!(condition)) {                                                                   \
      printf("line %d: %s; last error: %s\n", __LINE__, #condition, cinter_last_error()); \
      exit(1);                                                                            \
    }                                                                                     \
  } while (0)
#define OK(call) CHECK((call) == CINTER_OK)

/* Bindings in other languages have these numbers and layouts written into them. */
_Static_assert(CINTER_OK == 0 && CINTER_BAD_INPUT == 1 && CINTER_BAD_FILE == 2 &&
                   CINTER_UNSUPPORTED == 3 && CINTER_FAILED == 4,
               "statuses");
_Static_assert(CINTER_BOOL == 0 && CINTER_I8 == 1 && CINTER_I16 == 2 && CINTER_I32 == 3 &&
                   CINTER_I64 == 4 && CINTER_U8 == 5 && CINTER_U16 == 6 && CINTER_U32 == 7 &&
                   CINTER_U64 == 8 && CINTER_F16 == 9 && CINTER_BF16 == 10 && CINTER_F32 == 11 &&
                   CINTER_F64 == 12,
               "dtypes");
_Static_assert(sizeof(cinter_tensor) == 48 && offsetof(cinter_tensor, dtype) == 8 &&
                   offsetof(cinter_tensor, rank) == 12 && offsetof(cinter_tensor, shape) == 16 &&
                   offsetof(cinter_tensor, data) == 24 && offsetof(cinter_tensor, offsets) == 32 &&
                   offsetof(cinter_tensor, offset_count) == 40,
               "cinter_tensor");
_Static_assert(sizeof(cinter_tie) == 16 && offsetof(cinter_tie, input) == 8, "cinter_tie");

enum { ROWS = 3, SIZE = ROWS * 8 };
static const int64_t shape[] = {ROWS, 8};
static float x[SIZE], h[SIZE];

static double product(int n) {
  double sum = 0;
  for (int k = 0; k < 8; ++k) sum += x[n / 8 * 8 + k] * ((k * 8 + n % 8) * 7 % 11 - 5) / 8.0;
  return sum;
}
static double inner(int n) { return fmax(product(n) + (n % 8 - 3) / 4.0, 0); }
static int near(double got, double expected) {
  return fabs(got - expected) <= 1e-5 * (1 + fabs(expected));
}

static cinter_tensor matrix(const char* name, float* data) {
  return (cinter_tensor){
      .name = name, .dtype = CINTER_F32, .rank = 2, .shape = shape, .data = data};
}

static const float* output(const cinter_context* context, const char* name, int64_t rows) {
  cinter_tensor result;
  OK(cinter_context_output(context, name, &result));
  CHECK(result.dtype == CINTER_F32 && result.rank == 2 && result.shape[0] == rows &&
        result.shape[1] == 8);
  return result.data;
}

static void describe(const cinter_model* model) {
  cinter_tensor input;
  CHECK(cinter_model_input_count(model) == 2 && cinter_model_output_count(model) == 2);
  OK(cinter_model_input(model, 1, &input));
  CHECK(!strcmp(input.name, "h") && input.dtype == CINTER_F32 && input.rank == 2);
  CHECK(input.shape[0] == -1 && input.shape[1] == 8);
  CHECK(cinter_model_input(model, 2, &input) == CINTER_BAD_INPUT);
  CHECK(!strcmp(cinter_model_output_name(model, 0), "y") &&
        !strcmp(cinter_model_output_name(model, 1), "h_next"));
  CHECK(cinter_model_output_name(model, 2) == NULL);
}

static void run(cinter_context* context) {
  cinter_tensor inputs[] = {matrix("x", x), matrix("h", h)}, unknown;
  OK(cinter_context_run(context, inputs, 2));
  for (int n = 0; n < SIZE; ++n)
    CHECK(near(output(context, "y", ROWS)[n], tanh(inner(n) + h[n]) + x[n]));

  float mine[SIZE] = {0};
  const cinter_tensor bound = matrix("h_next", mine);
  OK(cinter_context_bind_output(context, &bound));
  OK(cinter_context_run(context, inputs, 2));
  for (int n = 0; n < SIZE; ++n) CHECK(near(mine[n], tanh(inner(n) + h[n])));

  CHECK(cinter_context_output(context, "nothing", &unknown) == CINTER_BAD_INPUT);
  CHECK(cinter_context_run(context, inputs, 1) == CINTER_BAD_INPUT);
  inputs[0].dtype = CINTER_I32;
  CHECK(cinter_context_run(context, inputs, 2) == CINTER_BAD_INPUT);
}

static void stream(cinter_context* context) {
  const cinter_tensor frame = matrix("x", x);
  for (int round = 0; round < 2; ++round) {
    double state[SIZE];
    for (int n = 0; n < SIZE; ++n) state[n] = h[n];
    for (int step = 0; step < 3; ++step) {
      OK(cinter_context_run(context, &frame, 1));
      for (int n = 0; n < SIZE; ++n) {
        state[n] = tanh(inner(n) + state[n]);
        CHECK(near(output(context, "y", ROWS)[n], state[n] + x[n]));
      }
    }
    OK(cinter_context_reset(context));
  }
}

static void ragged(void) {
  const char* options[] = {"threads=1",
                           "params=pool.params",
                           "output=pooled",
                           "output=projected",
                           "isa=portable",
                           "precision=f32",
                           "gemm=jit",
                           "passes=none",
                           "cache=0",
                           "progress=0",
                           NULL};
  const int64_t offsets[] = {0, 1, 3};
  cinter_tensor rows = matrix("rows", x), projected;
  rows.offsets = offsets;
  rows.offset_count = 3;
  cinter_model* model;
  cinter_context* context;
  OK(cinter_model_load("pool", options, &model));
  OK(cinter_context_new(model, &context));
  OK(cinter_context_run(context, &rows, 1));
  const float* pooled = output(context, "pooled", 2);
  for (int j = 0; j < 8; ++j) {
    CHECK(near(pooled[j], product(j)) && near(pooled[8 + j], product(8 + j) + product(16 + j)));
  }
  OK(cinter_context_output(context, "projected", &projected));
  CHECK(projected.offset_count == 3 && !memcmp(projected.offsets, offsets, sizeof offsets));
  cinter_context_free(context);
  cinter_model_free(model);
}

int main(void) {
  for (int n = 0; n < SIZE; ++n) x[n] = (float)sin(n + 1), h[n] = (float)cos(3 * n);
  int major, minor, patch;
  CHECK(sscanf(cinter_version(), "%d.%d.%d", &major, &minor, &patch) == 3);

  const char *options[] = {"threads=1", NULL}, *wrong[] = {"colour=blue", NULL};
  cinter_model* model = NULL;
  CHECK(cinter_model_load("missing.onnx", NULL, &model) == CINTER_BAD_FILE);
  CHECK(strstr(cinter_last_error(), "missing.onnx"));
  CHECK(cinter_model_load("alien.onnx", NULL, &model) == CINTER_UNSUPPORTED);
  CHECK(strstr(cinter_last_error(), "NoSuchOperator"));
  CHECK(cinter_model_load("cell.onnx", wrong, &model) == CINTER_BAD_INPUT);
  OK(cinter_model_load("cell.onnx", options, &model));
  describe(model);

  const cinter_tie tie = {"h_next", "h"};
  const cinter_tensor initial = matrix("h", h);
  cinter_context *plain, *streaming;
  OK(cinter_context_new(model, &plain));
  OK(cinter_context_new_stream(model, &tie, 1, &initial, 1, &streaming));
  cinter_model_free(model); /* The contexts go on working. */
  run(plain);
  stream(streaming);
  ragged();
  cinter_context_free(plain);
  cinter_context_free(streaming);
  cinter_context_free(NULL);
  cinter_model_free(NULL);
  return 0;
}
