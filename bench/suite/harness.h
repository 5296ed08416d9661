// Inputs, timing and checksums, as every side of the suite has them.

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline)) void
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define AROUND(f) (f[i - 1][j] + f[i + 1][j] + f[i][j - 1] + f[i][j + 1])
#define SWAP(a, b) do { void *was = a; a = b; b = was; } while (0)

static double noise(uint32_t i, uint32_t seed, double low, double high) {
    uint32_t h = i + (seed << 25);
    for (int k = 0; k < 3; k++) h = (h ^ h >> 15) * 2654435761u;
    return low + (high - low) * (h >> 8) / 16777216;
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static void *zeros(size_t bytes) { return memset(aligned_alloc(64, (bytes + 63) & -64), 0, bytes); }

#define ZEROS(T, n) zeros(sizeof(T) * (n))
#define FIELD(T, n, seed, low, high) ({ \
    T *a = ZEROS(T, n); \
    for (int e = 0; e < (n); e++) a[e] = noise(e, seed, low, high); \
    (void *)a; })
#define CHECK(T, a, n) do { \
    double sum = 0; \
    for (int e = 0; e < (n); e++) sum += ((T *)a)[e] * noise(e, 99, -1, 1); \
    printf("check %.17g\n", sum); } while (0)
#define TIME(call) for (int run = atoi(argv[2]); run > 0; run--) { \
    double start = now(); \
    call; \
    printf("time %g\n", now() - start); }
#define IS(name) (strcmp(argv[1], "list") ? !strcmp(argv[1], name) : (puts(name), 0))
