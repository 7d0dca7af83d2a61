/* Declarations shared by c_api.h and plugin.h. */
#pragma once

#include <stdint.h>

/* The type of a tensor's elements. A bool is one byte, 0 or 1. */
typedef int32_t IntarsiaDataType;
enum {
  INTARSIA_FLOAT32 = 0,
  INTARSIA_FLOAT64 = 1,
  INTARSIA_FLOAT16 = 2,
  INTARSIA_BFLOAT16 = 3,
  INTARSIA_INT8 = 4,
  INTARSIA_INT16 = 5,
  INTARSIA_INT32 = 6,
  INTARSIA_INT64 = 7,
  INTARSIA_UINT8 = 8,
  INTARSIA_UINT16 = 9,
  INTARSIA_UINT32 = 10,
  INTARSIA_UINT64 = 11,
  INTARSIA_BOOL = 12
};
