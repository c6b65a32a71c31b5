/* What an exported library runs on. `cinter export` writes these tables as C, so this is C. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These three mirror `Extent`, `Parameter` and `Result`. */
typedef struct {
  int64_t value;
  int is_open;
} cinter_exported_extent;

typedef struct {
  const char* name;
  /* 0 if it has no buffer. */
  int element_bytes;
  int rank;
  const cinter_exported_extent* shape;
  /* For offsets, the row count that they must end at. Otherwise null. */
  const cinter_exported_extent* rows;
} cinter_exported_parameter;

typedef struct {
  const char* name;
  int element_bytes;
  int rank;
  /* The run finds its size. The caller then gives the place for a pointer, not a buffer. */
  int is_computed;
} cinter_exported_result;

typedef struct {
  /* The `Features` of its code, and what to say if the CPU lacks one. */
  unsigned features;
  const char* lacks_isa;
  int flushes_denormals;
  /* A `PlanFunction` and a `RunFunction`. */
  void (*plan)(void);
  void (*run)(void);
  const void* const* constants;
  int parameter_count, result_count, size_count, block_count;
  int is_random, has_seed;
  uint64_t seed;
  const cinter_exported_parameter* parameters;
  const cinter_exported_result* results;
  const char* const* sizes;
  const char* const* guards;
  const char* const* checks;
} cinter_exported_model;

typedef struct cinter_exported_context cinter_exported_context;

/* Those that return text return null, or else what went wrong. */
const char* cinter_exported_create(const cinter_exported_model* model, int threads,
                                   cinter_exported_context** context);
void cinter_exported_destroy(cinter_exported_context* context);
const char* cinter_exported_plan(cinter_exported_context* context, const int64_t* sizes);
const char* cinter_exported_run(cinter_exported_context* context, const int64_t* sizes,
                                const void* const* inputs, void* const* outputs);
/* What the last plan needs of the workspace. */
int64_t cinter_exported_bytes(const cinter_exported_context* context);
void cinter_exported_cancel(cinter_exported_context* context);
const int64_t* cinter_exported_shape(const cinter_exported_context* context, int output);
int64_t cinter_exported_count(const cinter_exported_context* context, int output);

/* A parameter or a result of a model for many streams. */
typedef struct {
  /* For one stream, or 0 for a parameter that they share. */
  int64_t bytes;
  /* For a parameter that is no frame: its value, or the first of a state. */
  const void* start;
  /* For a result: the parameter that it becomes, or -1. */
  int tie;
} cinter_exported_port;

typedef struct {
  const cinter_exported_model* model;
  const cinter_exported_port *parameters, *results;
  /* The open sizes for one stream, of which the one with this number counts the streams. */
  const int64_t* sizes;
  int counter;
} cinter_exported_stacking;

typedef struct cinter_exported_streams cinter_exported_streams;

const char* cinter_exported_streams_create(const cinter_exported_stacking* stacking, int64_t count,
                                           int threads, cinter_exported_streams** streams);
void cinter_exported_streams_destroy(cinter_exported_streams* streams);
const char* cinter_exported_streams_run(cinter_exported_streams* streams, const int64_t* active,
                                        int64_t count, const void* const* inputs,
                                        void* const* outputs);
const char* cinter_exported_streams_reset(cinter_exported_streams* streams, int64_t stream);
/* Null if there is no such stream. */
void* cinter_exported_streams_state(cinter_exported_streams* streams, int64_t stream,
                                    int parameter);

#ifdef __cplusplus
}
#endif
