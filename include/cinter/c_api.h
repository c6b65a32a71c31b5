/* cinter for C, and for any language that can call it.
 *
 * A function that fails returns a status other than CINTER_OK, and `cinter_last_error` says why.
 * Any threads may share a model. A context, or a set of streams, serves one thread at a time. */
#ifndef CINTER_C_API_H
#define CINTER_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cinter_status {
  CINTER_OK,
  /* A tensor, an option or an argument does not fit. */
  CINTER_BAD_INPUT,
  /* A file is missing, unreadable or malformed. */
  CINTER_BAD_FILE,
  CINTER_UNSUPPORTED,
  CINTER_FAILED,
  CINTER_CANCELLED
} cinter_status;

/* A CINTER_BOOL is one byte that holds 0 or 1. */
typedef enum cinter_dtype {
  CINTER_BOOL,
  CINTER_I8,
  CINTER_I16,
  CINTER_I32,
  CINTER_I64,
  CINTER_U8,
  CINTER_U16,
  CINTER_U32,
  CINTER_U64,
  CINTER_F16,
  CINTER_BF16,
  CINTER_F32,
  CINTER_F64,
  /* Each element of these has a byte, and uses its low bits. */
  CINTER_F8E4M3FN,
  CINTER_F8E4M3FNUZ,
  CINTER_F8E5M2,
  CINTER_F8E5M2FNUZ,
  CINTER_F8E8M0,
  CINTER_F4E2M1,
  CINTER_I4,
  CINTER_I2,
  CINTER_U4,
  CINTER_U2
} cinter_dtype;

/* A row-major array. It owns nothing. */
typedef struct cinter_tensor {
  const char* name;
  /* A cinter_dtype. */
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  /* Aligned to the element size. An input's data is only read. */
  void* data;
  /* For a ragged batch: sequence i is rows offsets[i] to offsets[i + 1]. Otherwise NULL and 0. */
  const int64_t* offsets;
  size_t offset_count;
} cinter_tensor;

typedef struct cinter_tie {
  const char* output;
  /* The input that it becomes in the next run. */
  const char* input;
} cinter_tie;

typedef struct cinter_model cinter_model;
typedef struct cinter_context cinter_context;
typedef struct cinter_streams cinter_streams;

/* Such as "0.1.0". */
const char* cinter_version(void);

/* The message of this thread's last failure. It lasts until the next. */
const char* cinter_last_error(void);

/* Reads and compiles a model. `options` is NULL, or strings such as "threads=1" and then NULL. */
cinter_status cinter_model_load(const char* path, const char* const* options, cinter_model** model);
/* The same from the contents of a model's file, which need not outlive the call. `params` are those
 * of a Paddle program's combined parameter file, or else NULL and 0. */
cinter_status cinter_model_load_bytes(const void* data, size_t size, const void* params,
                                      size_t params_size, const char* const* options,
                                      cinter_model** model);
/* Its contexts go on working. NULL is allowed. */
void cinter_model_free(cinter_model* model);

size_t cinter_model_input_count(const cinter_model* model);
/* As declared, with -1 for an open size and no data. The pointers last as long as the model. */
cinter_status cinter_model_input(const cinter_model* model, size_t index, cinter_tensor* input);
/* The further inputs that a run may give. `data` is the value that one has otherwise: only read it.
 */
size_t cinter_model_default_count(const cinter_model* model);
cinter_status cinter_model_default(const cinter_model* model, size_t index, cinter_tensor* input);
size_t cinter_model_output_count(const cinter_model* model);
/* NULL if there is no such output. */
const char* cinter_model_output_name(const cinter_model* model, size_t index);

/* Picks a precision for each layer, so that every float output stays within the relative L2
 * distance `max_error` of float32, and writes the file that the option "tuning=FILE" takes.
 * `inputs` holds `input_count` tensors for each of `sample_count` samples. `error` and `speed_up`
 * get what was reached, and may be NULL. */
cinter_status cinter_model_tune(const cinter_model* model, const cinter_tensor* inputs,
                                size_t input_count, size_t sample_count, double max_error,
                                const char* path, double* error, double* speed_up);

/* Spends up to about `seconds` timing other plans for the kernels, on such samples, and writes the
 * same kind of file. It keeps the precisions of the model's own tuning. */
cinter_status cinter_model_tune_plans(const cinter_model* model, const cinter_tensor* inputs,
                                      size_t input_count, size_t sample_count, double seconds,
                                      const char* path, double* speed_up);

cinter_status cinter_context_new(const cinter_model* model, cinter_context** context);
/* A context that carries state from run to run. A tied input starts as its tensor in `initial`,
 * which is copied, or else as its default, or else as zeros with 1 for each open size. Any other
 * input in `initial` keeps that value. Runs can leave out both kinds. */
cinter_status cinter_context_new_stream(const cinter_model* model, const cinter_tie* ties,
                                        size_t tie_count, const cinter_tensor* initial,
                                        size_t initial_count, cinter_context** context);
/* NULL is allowed. */
void cinter_context_free(cinter_context* context);

/* Later runs write the output of that name into `buffer->data`, and fail if it needs more than the
 * buffer's shape holds. With NULL data, the context's own memory is used again. */
cinter_status cinter_context_bind_output(cinter_context* context, const cinter_tensor* buffer);

cinter_status cinter_context_run(cinter_context* context, const cinter_tensor* inputs,
                                 size_t count);

/* From any thread or a signal handler: makes the run that is under way return CINTER_CANCELLED when
 * a loop of the model next repeats. Later runs are not affected. NULL is allowed. */
void cinter_context_cancel(cinter_context* context);

/* An output of the last run. The pointers last until the next run, reset or binding. */
cinter_status cinter_context_output(const cinter_context* context, const char* name,
                                    cinter_tensor* output);

/* Takes a stream back to its initial state. */
cinter_status cinter_context_reset(cinter_context* context);

/* `count` streams that advance in one call. The ties and `initial` are those of one stream. */
cinter_status cinter_streams_new(const cinter_model* model, int64_t count, const cinter_tie* ties,
                                 size_t tie_count, const cinter_tensor* initial,
                                 size_t initial_count, cinter_streams** streams);
/* NULL is allowed. */
void cinter_streams_free(cinter_streams* streams);

int64_t cinter_streams_count(const cinter_streams* streams);
/* Adds streams in the initial state, or drops the last ones. */
cinter_status cinter_streams_resize(cinter_streams* streams, int64_t count);

/* Advances the `active` streams, or all for NULL and 0. Each frame and each output has one more
 * leading dim, with an entry for each of those. If it refuses a frame, every state is as it was. */
cinter_status cinter_streams_run(cinter_streams* streams, const cinter_tensor* frames,
                                 size_t frame_count, const int64_t* active, size_t active_count);

/* These three are as for a context, and know only the outputs that are not tied. */
cinter_status cinter_streams_output(const cinter_streams* streams, const char* name,
                                    cinter_tensor* output);
cinter_status cinter_streams_bind_output(cinter_streams* streams, const cinter_tensor* buffer);
void cinter_streams_cancel(cinter_streams* streams);

/* Takes one stream back to the initial state. */
cinter_status cinter_streams_reset(cinter_streams* streams, int64_t stream);
/* A copy of the inputs that a stream holds, which lasts until the next call of this function. It
 * resumes the stream through `cinter_streams_restore`, or as the `initial` of a context. */
cinter_status cinter_streams_state(cinter_streams* streams, int64_t stream,
                                   const cinter_tensor** tensors, size_t* count);
cinter_status cinter_streams_restore(cinter_streams* streams, int64_t stream,
                                     const cinter_tensor* tensors, size_t count);

#ifdef __cplusplus
}
#endif

#endif
