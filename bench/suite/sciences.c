// The workloads of sciences.rs. twins.c includes this file.

typedef struct { uint32_t neighbour; float normal[3]; } Face;

static inline float flux(float f[5], const float q[5], const float normal[3]) {
    float v[3] = {q[1] / q[0], q[2] / q[0], q[3] / q[0]};
    float square = v[0] * v[0] + v[1] * v[1] + v[2] * v[2];
    float p = 0.4f * (q[4] - 0.5f * q[0] * square);
    float through = v[0] * normal[0] + v[1] * normal[1] + v[2] * normal[2];
    f[0] = q[0] * through, f[4] = (q[4] + p) * through;
    for (int k = 0; k < 3; k++) f[k + 1] = q[k + 1] * through + p * normal[k];
    return sqrtf(square) + sqrtf(1.4f * p / q[0]);
}

KERNEL euler(int n, float next[restrict][5], float state[restrict][5], Face faces[restrict][4]) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        float sum[5], a[5], b[5];
        for (int k = 0; k < 5; k++) sum[k] = state[i][k];
        for (int f = 0; f < 4; f++) {
            float *other = state[faces[i][f].neighbour], *normal = faces[i][f].normal;
            float speed = fmaxf(flux(a, state[i], normal), flux(b, other, normal));
            for (int k = 0; k < 5; k++)
                sum[k] -= 0.01f * (a[k] + b[k] - speed * (other[k] - state[i][k]));
        }
        for (int k = 0; k < 5; k++) next[i][k] = sum[k];
    }
}

// The last level finds nothing, so both arrays end with the result.
KERNEL frontier(int n, int *level, int *next, int *starts, int *edges) {
    for (int i = 0; i < n; i++) level[i] = i ? -1 : 0;
    for (int depth = 0, found = 1; found; depth++) {
        found = 0;
#pragma omp parallel for reduction(+ : found)
        for (int i = 0; i < n; i++) {
            int is_new = 0;
            if (level[i] < 0)
                for (int e = starts[i]; e < starts[i + 1] && !is_new; e++)
                    is_new = level[edges[e]] == depth;
            next[i] = is_new ? depth + 1 : level[i];
            found += is_new;
        }
        SWAP(level, next);
    }
}

#define SMOOTH(to, from, last, before) do { \
    float y = 0.36f * (from) + 0.8f * (last) - 0.16f * (before); \
    before = last, to = last = y; } while (0)

KERNEL smoothing(int h, int w, float out[restrict h][w], float image[restrict h][w]) {
#pragma omp parallel for
    for (int i = 0; i < h; i++) {
        float last = 0, before = 0;
        for (int j = 0; j < w; j++) SMOOTH(out[i][j], image[i][j], last, before);
        for (int j = w - 1; j >= 0; j--) SMOOTH(out[i][j], out[i][j], last, before);
    }
#pragma omp parallel for
    for (int first = 0; first < w; first += 640) {
        float last[640] = {0}, before[640] = {0};
        int len = MIN(640, w - first);
        for (int t = 0; t < 2 * h; t++) {
            float *row = out[t < h ? t : 2 * h - 1 - t] + first;
#pragma omp simd
            for (int j = 0; j < len; j++) SMOOTH(row[j], row[j], last[j], before[j]);
        }
    }
}

KERNEL tomography(int n, int angles, int bins, float out[restrict n][n],
                  float scan[restrict angles][bins], float turns[restrict][2]) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) out[i][j] = 0;
        for (int a = 0; a < angles; a++)
#pragma omp simd
            for (int j = 0; j < n; j++) {
                float t = bins / 2.f + (j - n / 2.f) * turns[a][0] + (i - n / 2.f) * turns[a][1];
                int bin = t;
                out[i][j] += (1 - (t - bin)) * scan[a][bin] + (t - bin) * scan[a][bin + 1];
            }
    }
}

#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#define omp_get_num_threads() 1
#define omp_get_max_threads() 1
#endif

// Each thread but the first sums into its own copy.
KERNEL springs(int n, int count, double force[restrict n][3], double copies[restrict][n][3],
               double x[restrict n][3], int ends[restrict][2]) {
#pragma omp parallel
    {
        int thread = omp_get_thread_num();
        double (*own)[3] = thread ? copies[thread] : force;
        for (int i = 0; i < n; i++) own[i][0] = own[i][1] = 0, own[i][2] = thread ? 0 : -9.8;
#pragma omp for
        for (int s = 0; s < count; s++) {
            int a = ends[s][0], b = ends[s][1];
            double d[3] = {x[b][0] - x[a][0], x[b][1] - x[a][1], x[b][2] - x[a][2]};
            double pull = 1 - 0.5 / sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
            for (int k = 0; k < 3; k++) own[a][k] += pull * d[k], own[b][k] -= pull * d[k];
        }
        for (int other = 1; other < omp_get_num_threads(); other++) {
#pragma omp for
            for (int i = 0; i < n; i++)
                for (int k = 0; k < 3; k++) force[i][k] += copies[other][i][k];
        }
    }
}

KERNEL pair_counts(int n, int bins, uint32_t *restrict counts, double x[restrict][3], double reach) {
    memset(counts, 0, bins * sizeof *counts);
#pragma omp parallel for schedule(dynamic, 16) reduction(+ : counts[:bins])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) {
            double square = 0;
            for (int k = 0; k < 3; k++) square += (x[i][k] - x[j][k]) * (x[i][k] - x[j][k]);
            if (square < reach * reach) counts[(int)(sqrt(square) / reach * bins)]++;
        }
}

#define LIVES(l, j, r) ({ \
    uint8_t count = up[l] + up[j] + up[r] + row[l] + row[j] + row[r] + down[l] + down[j] + down[r]; \
    (count == 3) | (count == 4) & (row[j] == 1); })

// The steps are even in number, so the result ends in `cells`.
KERNEL life(int h, int w, uint8_t cells[h][w], uint8_t next[h][w], int steps) {
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int i = 0; i < h; i++) {
            uint8_t *up = cells[(i + h - 1) % h], *row = cells[i], *down = cells[(i + 1) % h];
            uint8_t *restrict out = next[i];
            out[0] = LIVES(w - 1, 0, 1), out[w - 1] = LIVES(w - 2, w - 1, 0);
#pragma omp simd
            for (int j = 1; j < w - 1; j++) out[j] = LIVES(j - 1, j, j + 1);
        }
        SWAP(cells, next);
    }
}

// Its steps are too short for threads, and even in number.
KERNEL viterbi(int n, int steps, float *score, float *next, float moves[restrict n][n],
               float emitted[restrict][n], uint8_t *restrict seen) {
    for (int t = 0; t < steps; t++) {
        for (int to = 0; to < n; to++) next[to] = -FLT_MAX;
        for (int from = 0; from < n; from++) {
            float own = score[from];
#pragma omp simd
            for (int to = 0; to < n; to++) next[to] = fmaxf(next[to], own + moves[from][to]);
        }
        for (int to = 0; to < n; to++) next[to] += emitted[seen[t]][to];
        SWAP(score, next);
    }
}

KERNEL similarity(int n, int m, float *restrict best, uint64_t molecules[restrict][16],
                  uint64_t library[restrict][16]) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        float top = 0;
        for (int j = 0; j < m; j++) {
            int both = 0, either = 0;
            for (int k = 0; k < 16; k++) {
                both += __builtin_popcountll(molecules[i][k] & library[j][k]);
                either += __builtin_popcountll(molecules[i][k] | library[j][k]);
            }
            top = fmaxf(top, (float)both / either);
        }
        best[i] = top;
    }
}

KERNEL clusters(int n, int d, int parts, double centres[restrict parts][d],
                double points[restrict n][d], int steps) {
    memcpy(centres, points, sizeof(double[parts][d]));
    for (int step = 0; step < steps; step++) {
        double sums[parts * d];
        int sizes[parts];
        memset(sums, 0, sizeof sums), memset(sizes, 0, sizeof sizes);
#pragma omp parallel for reduction(+ : sums[:parts * d], sizes[:parts])
        for (int i = 0; i < n; i++) {
            int nearest = 0;
            double least = DBL_MAX;
            for (int c = 0; c < parts; c++) {
                double square = 0;
#pragma omp simd reduction(+ : square)
                for (int k = 0; k < d; k++)
                    square += (points[i][k] - centres[c][k]) * (points[i][k] - centres[c][k]);
                if (square < least) nearest = c, least = square;
            }
            sizes[nearest]++;
#pragma omp simd
            for (int k = 0; k < d; k++) sums[nearest * d + k] += points[i][k];
        }
        for (int c = 0; c < parts; c++)
            for (int k = 0; k < d; k++) centres[c][k] = sums[c * d + k] / sizes[c];
    }
}

static int near(int node, int draw, int reach, int nodes) {
    return (node + (int)noise(draw, 9, 1, reach)) % nodes;
}

static uint64_t *fingerprints(int n, int seed) {
    uint64_t *words = ZEROS(uint64_t, 16 * n);
    for (int e = 0; e < 16 * n; e++) words[e] = (uint64_t)noise(e, seed, 0, 16777216) * 0x8000100001;
    return words;
}

static void sciences(char **argv) {
    if (IS("euler")) {
        int n = 400000;
        float *state = ZEROS(float, 5 * n);
        Face *faces = ZEROS(Face, 4 * n);
        for (int e = 0; e < 5 * n; e++) state[e] = noise(e, 1, 0.5, 1) + 4 * (e % 5 == 4);
        for (int e = 0; e < 4 * n; e++) {
            faces[e].neighbour = near(e / 4, e, 2000, n);
            for (int k = 0; k < 3; k++) faces[e].normal[k] = noise(3 * e + k, 2, -1, 1);
        }
        void *next = ZEROS(float, 5 * n);
        TIME(euler(n, next, (void *)state, (void *)faces));
        CHECK(float, next, 5 * n);
    }
    if (IS("frontier")) {
        int n = 300000, *starts = ZEROS(int, n + 1), *level = ZEROS(int, n), *next = ZEROS(int, n);
        for (int i = 0; i < n; i++) starts[i + 1] = starts[i] + (int)noise(i, 1, 2, 11);
        int *edges = FIELD(int, starts[n], 2, 0, n);
        TIME(frontier(n, level, next, starts, edges));
        CHECK(int, level, n);
    }
    if (IS("smoothing")) {
        int h = 2160, w = 3840;
        void *image = FIELD(float, h * w, 1, 0, 1), *out = ZEROS(float, h * w);
        TIME(smoothing(h, w, out, image));
        CHECK(float, out, h * w);
    }
    if (IS("tomography")) {
        void *scan = FIELD(float, 180 * 600, 1, 0, 1), *out = ZEROS(float, 400 * 400);
        float turns[180][2];
        for (int e = 0; e < 360; e++) turns[e / 2][e % 2] = cos(0.0175 * (e / 2) - e % 2 * M_PI_2);
        TIME(tomography(400, 180, 600, out, scan, turns));
        CHECK(float, out, 400 * 400);
    }
    if (IS("springs")) {
        int n = 500000, (*ends)[2] = ZEROS(int, 12 * n);
        for (int s = 0; s < 6 * n; s++) ends[s][0] = s / 6, ends[s][1] = near(s / 6, s, 2000, n);
        void *x = FIELD(double, 3 * n, 1, 0, 1), *force = ZEROS(double, 3 * n);
        void *copies = ZEROS(double, 3 * n * omp_get_max_threads());
        TIME(springs(n, 6 * n, force, copies, x, ends));
        CHECK(double, force, 3 * n);
    }
    if (IS("pair_counts")) {
        void *x = FIELD(double, 3 * 5000, 1, 0, 1), *counts = ZEROS(uint32_t, 64);
        TIME(pair_counts(5000, 64, counts, x, 0.5));
        CHECK(uint32_t, counts, 64);
    }
    if (IS("life")) {
        void *cells = FIELD(uint8_t, 1000000, 1, 0, 2), *next = ZEROS(uint8_t, 1000000);
        TIME(life(1000, 1000, cells, next, 100));
        CHECK(uint8_t, cells, 1000000);
    }
    if (IS("viterbi")) {
        void *moves = FIELD(float, 200 * 200, 1, -9, 0), *emitted = FIELD(float, 20 * 200, 2, -1, 1);
        void *seen = FIELD(uint8_t, 4000, 3, 0, 20);
        void *score = ZEROS(float, 200), *next = ZEROS(float, 200);
        TIME(viterbi(200, 4000, score, next, moves, emitted, seen));
        CHECK(float, score, 200);
    }
    if (IS("similarity")) {
        void *molecules = fingerprints(1000, 1), *library = fingerprints(4000, 2);
        void *best = ZEROS(float, 1000);
        TIME(similarity(1000, 4000, best, molecules, library));
        CHECK(float, best, 1000);
    }
    if (IS("clusters")) {
        void *points = FIELD(double, 40000 * 34, 1, 0, 1), *centres = ZEROS(double, 12 * 34);
        TIME(clusters(40000, 34, 12, centres, points, 5));
        CHECK(double, centres, 12 * 34);
    }
}
