// The kernels of kernels.rs, as someone who wants gcc to vectorize them would write them: the edges
// of a periodic row are apart from its interior. Each takes its arrays, then its sizes.
#include <math.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE void react(float *next_u, float *next_v, const float *u, const float *v,
                  long at, long up, long down, long left, long right) {
    float rate = u[at] * v[at] * v[at];
    float lap_u = u[up] + u[down] + u[left] + u[right] - 4 * u[at];
    float lap_v = v[up] + v[down] + v[left] + v[right] - 4 * v[at];
    next_u[at] = u[at] + 0.16f * lap_u - rate + 0.035f * (1 - u[at]);
    next_v[at] = v[at] + 0.08f * lap_v + rate - 0.1f * v[at];
}

void reaction(void **arrays, const long *sizes) {
    float *next_u = arrays[0], *next_v = arrays[1];
    const float *u = arrays[2], *v = arrays[3];
    long n = sizes[0];
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        long row = i * n, up = (i + n - 1) % n * n, down = (i + 1) % n * n, last = n - 1;
        react(next_u, next_v, u, v, row, up, down, row + last, row + 1);
#pragma omp simd
        for (long j = 1; j < last; j++)
            react(next_u, next_v, u, v, row + j, up + j, down + j, row + j - 1, row + j + 1);
        react(next_u, next_v, u, v, row + last, up + last, down + last, row + last - 1, row);
    }
}

void filter(void **arrays, const long *sizes) {
    uint8_t *restrict out = arrays[0];
    const uint8_t *image = arrays[1];
    int32_t weights[25];
    memcpy(weights, arrays[2], sizeof weights);
    long n = sizes[0];
#pragma omp parallel for
    for (long i = 2; i < n - 2; i++)
#pragma omp simd
        for (long j = 2; j < n - 2; j++) {
            int32_t sum = 128;
#pragma GCC unroll 25
            for (int tap = 0; tap < 25; tap++)
                sum += weights[tap] * image[(i + tap / 5 - 2) * n + j + tap % 5 - 2];
            sum >>= 8;
            out[i * n + j] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
        }
}

static const int EAST[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
static const int NORTH[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const float WEIGHTS[9] = {4.f / 9,  1.f / 9,  1.f / 9,  1.f / 9, 1.f / 9,
                                 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};

// `rows` and `columns` are those after, at and before the cell's.
INLINE void relax(float *restrict next, const float *restrict f, long n, const long *rows,
                  long after, long j, long before) {
    float pulled[9], density = 0, ux = 0, uy = 0;
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        long column = EAST[q] < 0 ? after : EAST[q] > 0 ? before : j;
        pulled[q] = f[(q * n + rows[NORTH[q] + 1]) * n + column];
        density += pulled[q], ux += EAST[q] * pulled[q], uy += NORTH[q] * pulled[q];
    }
    ux /= density, uy /= density;
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        float along = 3 * (EAST[q] * ux + NORTH[q] * uy);
        float shape = 1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy);
        next[(q * n + rows[1]) * n + j] =
            pulled[q] + 1.2f * (WEIGHTS[q] * density * shape - pulled[q]);
    }
}

void boltzmann(void **arrays, const long *sizes) {
    long n = sizes[0];
    float *next = arrays[0];
    const float *f = arrays[1];
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        long rows[3] = {(i + 1) % n, i, (i + n - 1) % n};
        relax(next, f, n, rows, 1, 0, n - 1);
#pragma GCC ivdep
        for (long j = 1; j < n - 1; j++) relax(next, f, n, rows, j + 1, j, j - 1);
        relax(next, f, n, rows, 0, n - 1, n - 2);
    }
}

void kmeans(void **arrays, const long *sizes) {
    uint32_t *nearest = arrays[0];
    const float *points = arrays[1], *centres = arrays[2];
    long n = sizes[0], count = sizes[1], dimensions = sizes[2];
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        float least = HUGE_VALF;
        uint32_t best = 0;
        for (long c = 0; c < count; c++) {
            float distance = 0;
            for (long d = 0; d < dimensions; d++) {
                float gap = points[i * dimensions + d] - centres[c * dimensions + d];
                distance += gap * gap;
            }
            if (distance < least) least = distance, best = c;
        }
        nearest[i] = best;
    }
}

void tridiagonal(void **arrays, const long *sizes) {
    double *restrict x = arrays[0];
    const double *low = arrays[1], *middle = arrays[2], *high = arrays[3], *b = arrays[4];
    long systems = sizes[0], n = sizes[1];
#pragma omp parallel for
    for (long s = 0; s < systems; s++) {
        double ratios[n], ratio = 0, value = 0;
        for (long k = 0, at = s * n; k < n; k++, at++) {
            double pivot = middle[at] - low[at] * ratio;
            ratios[k] = ratio = high[at] / pivot;
            x[at] = value = (b[at] - low[at] * value) / pivot;
        }
        for (long k = n - 2; k >= 0; k--) x[s * n + k] = value = x[s * n + k] - ratios[k] * value;
    }
}
