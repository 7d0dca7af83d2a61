#pragma once

/// Marks the symbols that the library exports. All others are hidden.
#define INTARSIA_API __attribute__((visibility("default")))
