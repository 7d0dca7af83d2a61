/* Image loading for the C and C++ classifiers. It does not depend on Intarsia. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Resizes a PNG or JPEG into `pixels`, normalized as (value - mean) / stddev for values from 0 to 255. `shape` is
 * [1, channels, height, width] or [1, height, width, channels], with 1 or 3 channels. Returns null on success, or an
 * error message. */
const char* read_image(const char* path, const int64_t shape[4], float mean, float stddev, float* pixels);

#ifdef __cplusplus
}
#endif
