#pragma once
#include <stddef.h>
namespace c10::cuda::CUDACachingAllocator {
void *raw_alloc(size_t bytes);
void raw_delete(void *memory);
} // namespace c10::cuda::CUDACachingAllocator
