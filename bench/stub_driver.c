// A driver that does nothing, as an H100, and counts calls: what is left is forall's own time on the host.
// src/bin/host_cost.rs says how to build it.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { LAUNCHES, WAITS, MEMSETS };
long stub_counts[3];
static uint64_t next_address = 1ull << 40;

#define COUNTS(name, counter) int name(void) { return stub_counts[counter]++, 0; }
#define IGNORES(name) int name(void) { return 0; }
#define GIVES(name, type, value) int name(type *place) { return *place = (type)(value), 0; }

COUNTS(cuLaunchKernel, LAUNCHES)
COUNTS(cuStreamSynchronize, WAITS)
COUNTS(cuMemsetD8Async, MEMSETS)
IGNORES(cuInit)
IGNORES(cuCtxPushCurrent_v2)
IGNORES(cuCtxPopCurrent_v2)
IGNORES(cuMemFree_v2)
IGNORES(cuMemcpyDtoDAsync_v2)
IGNORES(cuMemcpyHtoDAsync_v2)
GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceTotalMem_v2, size_t, 80ull << 30)
GIVES(cuDevicePrimaryCtxRetain, uintptr_t, 8)
GIVES(cuStreamCreate, uintptr_t, 8)
GIVES(cuModuleLoadDataEx, uintptr_t, 8)
GIVES(cuModuleGetFunction, uintptr_t, 8)

int cuDeviceGetName(char *name) { return strcpy(name, "stub"), 0; }

// The two parts of the compute capability, the multiprocessors, and the threads of each.
int cuDeviceGetAttribute(int *value, int which) {
    return *value = which == 75 ? 9 : which == 76 ? 0 : which == 16 ? 132 : 2048, 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes) { return *address = next_address, next_address += bytes, 0; }

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes) { return memset(to, 0, bytes), 0; }

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *kernel, int threads) {
    return *blocks = 2048 / threads, 0;
}
