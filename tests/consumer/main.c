/* Prints output "y" of a model for an "x" of ones. */
#include <cinter/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  float ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
  const int64_t shape[] = {1, 8};
  const cinter_tie tie = {"h_next", "h"};
  cinter_tensor x = {"x", CINTER_F32, 2, shape, ones, NULL, 0}, y;
  cinter_model* model;
  cinter_context* context;
  if (argc != 2 || cinter_model_load(argv[1], NULL, &model) ||
      cinter_context_new_stream(model, &tie, 1, NULL, 0, &context) ||
      cinter_context_run(context, &x, 1) || cinter_context_output(context, "y", &y)) {
    fputs(cinter_last_error(), stderr);
    return 1;
  }
  for (int n = 0; n < y.shape[1]; ++n) printf("%f ", ((float*)y.data)[n]);
  cinter_context_free(context);
  cinter_model_free(model);
  return 0;
}
