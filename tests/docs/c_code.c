/* Runs the documentation's C examples. */
#include <stddef.h>

#include "manual/c.h"
#include "manual/c.inc"

int main(void) {
  for (size_t i = 0; i < sizeof(examples) / sizeof(examples[0]); ++i) {
    if (examples[i]() != 0) return 1;
  }
  return 0;
}
