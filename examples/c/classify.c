/* Classifies an image with a float32 model: classify_c MODEL IMAGE [MEAN STDDEV] */
#include <intarsia/c_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "../image/read_image.h"

static void fail(const char* context, const char* message) {
  fprintf(stderr, "%s: %s\n", context, message);
  exit(1);
}

static void check(const IntarsiaError* error) {
  if (!error) return;
  fprintf(stderr, "intarsia: %s\n", error->message);
  intarsia_error_destroy(error);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3 && argc != 5) fail("usage", "classify_c MODEL IMAGE [MEAN STDDEV]");
  const float mean = argc == 5 ? strtof(argv[3], NULL) : 0, stddev = argc == 5 ? strtof(argv[4], NULL) : 1;

  IntarsiaRuntime* runtime;
  IntarsiaModel* model;
  const IntarsiaModelInfo* info;
  check(intarsia_runtime_create(NULL, &runtime));
  check(intarsia_model_load(runtime, argv[1], NULL, &model));
  intarsia_runtime_destroy(runtime); /* The model keeps the runtime's resources alive. */
  check(intarsia_model_describe(model, &info));

  if (info->input_count != 1 || info->inputs[0].rank != 4) fail(argv[1], "expected a model with one input of rank 4");
  const int64_t* declared = info->inputs[0].shape;
  const int64_t shape[4] = {1, declared[1], declared[2], declared[3]}; /* The batch dimension may be dynamic. */
  if (shape[1] < 1 || shape[2] < 1 || shape[3] < 1)
    fail(argv[1], "the input's channels, height and width must be static");
  const size_t size = shape[1] * shape[2] * shape[3] * sizeof(float);
  float* pixels = malloc(size);
  const char* error_message = pixels ? read_image(argv[2], shape, mean, stddev, pixels) : "out of memory";
  if (error_message) fail(argv[2], error_message);

  const IntarsiaTensor image = {.dtype = INTARSIA_FLOAT32, .rank = 4, .shape = shape, .data = pixels, .size = size};
  const IntarsiaResults* results;
  check(intarsia_model_run(model, &image, 1, NULL, 0, NULL, &results));

  const IntarsiaTensor* output = &results->tensors[0];
  if (output->dtype != INTARSIA_FLOAT32 || output->size == 0) fail(argv[1], "expected a non-empty float32 output");
  const float* scores = output->data;
  size_t best = 0;
  for (size_t i = 1; i < output->size / sizeof(float); ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("class %zu, score %.2f\n", best, scores[best]);

  intarsia_results_destroy(results);
  intarsia_model_destroy(model);
  free(pixels);
  return 0;
}
