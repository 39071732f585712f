// The headers in this directory declare the little of PyTorch 2 that the tests of the `torch` pack
// use.
#pragma once
#include <stddef.h>
#define TORCH_CHECK(condition, ...)                                                                \
  if (!(condition)) {                                                                              \
    throw 1;                                                                                       \
  }
#define AT_ASSERT(condition) TORCH_CHECK(condition)
