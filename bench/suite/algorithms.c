// The workloads of algorithms.rs. twins.c includes this file.

KERNEL elimination(int n, double lu[restrict n][n], double a[restrict n][n]) {
    memcpy(lu, a, sizeof(double[n][n]));
#pragma omp parallel
    for (int k = 0; k < n; k++) {
#pragma omp for
        for (int i = k + 1; i < n; i++) {
            double factor = lu[i][k] /= lu[k][k];
#pragma omp simd
            for (int j = k + 1; j < n; j++) lu[i][j] -= factor * lu[k][j];
        }
    }
}

KERNEL triangular(int n, int m, double out[restrict n][m], double a[restrict n][n],
                  double b[restrict n][m]) {
#pragma omp parallel for schedule(dynamic, 4)
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < m; j++) out[i][j] = b[i][j];
        for (int k = i + 1; k < n; k++)
#pragma omp simd
            for (int j = 0; j < m; j++) out[i][j] += a[k][i] * b[k][j];
        for (int j = 0; j < m; j++) out[i][j] *= 1.5;
    }
}

// The stages are even in number, so the result ends in `out`.
KERNEL fourier(int rows, int n, float out[rows][n][2], float next[rows][n][2],
               float signal[rows][n][2], float turns[][2]) {
    memcpy(out, signal, sizeof(float[rows][n][2]));
    for (int stride = 1; stride < n; stride *= 2) {
#pragma omp parallel for
        for (int row = 0; row < rows; row++)
            for (int p = 0; p < n / 2 / stride; p++) {
                float c = turns[p * stride][0], s = turns[p * stride][1];
                float (*a)[2] = out[row] + p * stride, (*b)[2] = a + n / 2;
                float (*sum)[2] = next[row] + 2 * p * stride, (*turned)[2] = sum + stride;
#pragma omp simd
                for (int q = 0; q < stride; q++) {
                    float re = a[q][0] - b[q][0], im = a[q][1] - b[q][1];
                    sum[q][0] = a[q][0] + b[q][0], sum[q][1] = a[q][1] + b[q][1];
                    turned[q][0] = re * c - im * s, turned[q][1] = re * s + im * c;
                }
            }
        SWAP(out, next);
    }
}

KERNEL pathfinder(int rows, int n, int *best, int *next, int wall[rows][n]) {
    memset(best, 0, sizeof(int[n]));
    for (int row = 0; row < rows; row++) {
        next[0] = wall[row][0] + MIN(best[0], best[1]);
#pragma omp parallel for simd
        for (int j = 1; j < n - 1; j++)
            next[j] = wall[row][j] + MIN(MIN(best[j - 1], best[j]), best[j + 1]);
        next[n - 1] = wall[row][n - 1] + MIN(best[n - 2], best[n - 1]);
        SWAP(best, next);
    }
}

KERNEL two_grid(int n, double u[restrict n][n], double f[restrict n][n],
                double coarse[restrict n / 2 + 1][n / 2 + 1], int cycles) {
#pragma omp parallel
    for (int cycle = 0; cycle < cycles; cycle++) {
        for (int colour = 0; colour < 2; colour++) {
#pragma omp for
            for (int i = 1; i < n - 1; i++)
#pragma omp simd
                for (int j = 1 + (i + 1 + colour) % 2; j < n - 1; j += 2)
                    u[i][j] = 0.25 * (AROUND(u) - f[i][j]);
        }
#pragma omp for
        for (int i = 2; i < n - 1; i += 2)
#pragma omp simd
            for (int j = 2; j < n - 1; j += 2)
                coarse[i / 2][j / 2] = 0.1 * (AROUND(u) - 4 * u[i][j] - f[i][j]);
#pragma omp for
        for (int i = 1; i < n - 1; i++) {
            double *above = coarse[i / 2], *below = coarse[(i + 1) / 2];
#pragma omp simd
            for (int j = 1; j < n - 1; j++)
                u[i][j] += 0.25 * (above[j / 2] + above[(j + 1) / 2] + below[j / 2] + below[(j + 1) / 2]);
        }
    }
}

static void algorithms(char **argv) {
    if (IS("elimination")) {
        int n = 700;
        double (*a)[n] = FIELD(double, n * n, 1, -1, 1), (*lu)[n] = ZEROS(double, n * n);
        for (int i = 0; i < n; i++) a[i][i] += 700;
        TIME(elimination(n, lu, a));
        CHECK(double, lu, n * n);
    }
    if (IS("triangular")) {
        void *a = FIELD(double, 700 * 700, 1, -1, 1), *b = FIELD(double, 700 * 900, 2, -1, 1);
        void *out = ZEROS(double, 700 * 900);
        TIME(triangular(700, 900, out, a, b));
        CHECK(double, out, 700 * 900);
    }
    if (IS("fourier")) {
        int n = 4096, size = 2 * 128 * n;
        void *signal = FIELD(float, size, 1, -1, 1), *out = ZEROS(float, size), *next = ZEROS(float, size);
        float (*turns)[2] = ZEROS(float, n);
        for (int k = 0; k < n / 2; k++)
            turns[k][0] = cos(-2 * M_PI * k / n), turns[k][1] = sin(-2 * M_PI * k / n);
        TIME(fourier(128, n, out, next, signal, turns));
        CHECK(float, out, size);
    }
    if (IS("pathfinder")) {
        int n = 100000;
        void *wall = FIELD(int, 200 * n, 1, 0, 10), *best = ZEROS(int, n), *next = ZEROS(int, n);
        TIME(pathfinder(200, n, best, next, wall));
        CHECK(int, best, n);
    }
    if (IS("two_grid")) {
        int n = 513;
        void *u = FIELD(double, n * n, 1, -1, 1), *f = FIELD(double, n * n, 2, -1, 1);
        void *coarse = ZEROS(double, 257 * 257);
        TIME(two_grid(n, u, f, coarse, 20));
        CHECK(double, u, n * n);
    }
}
