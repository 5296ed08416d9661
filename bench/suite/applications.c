// The workloads of applications.rs. twins.c includes this file.

KERNEL attention(int heads, int n, int d, float out[restrict heads][n][d],
                 float q[restrict heads][n][d], float k[restrict heads][n][d],
                 float v[restrict heads][n][d]) {
#pragma omp parallel for collapse(2)
    for (int h = 0; h < heads; h++)
        for (int i = 0; i < n; i++) {
            float score[n], row[d], top = -FLT_MAX, sum = 0;
            for (int j = 0; j < n; j++) {
                float dot = 0;
                for (int c = 0; c < d; c++) dot += q[h][i][c] * k[h][j][c];
                top = fmaxf(top, score[j] = dot / sqrtf(d));
            }
            for (int j = 0; j < n; j++) sum += score[j] = expf(score[j] - top);
            memset(row, 0, sizeof row);
            for (int j = 0; j < n; j++)
                for (int c = 0; c < d; c++) row[c] += score[j] * v[h][j][c];
            for (int c = 0; c < d; c++) out[h][i][c] = row[c] / sum;
        }
}

KERNEL gemver(int n, double a[restrict n][n], double *restrict w, double u[restrict 2][n],
              double v[restrict 2][n], const double *restrict y) {
    double x[n];
    memset(x, 0, sizeof x);
#pragma omp parallel for
    for (int i = 0; i < n; i++)
#pragma omp simd
        for (int j = 0; j < n; j++) a[i][j] += u[0][i] * v[0][j] + u[1][i] * v[1][j];
#pragma omp parallel for reduction(+ : x[:n])
    for (int j = 0; j < n; j++)
#pragma omp simd
        for (int i = 0; i < n; i++) x[i] += 1.2 * a[j][i] * y[j];
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++) sum += a[i][j] * x[j];
        w[i] = 1.5 * sum;
    }
}

#define RING(d) (u[i - d][j][k] + u[i + d][j][k] + u[i][j - d][k] + u[i][j + d][k] \
                 + u[i][j][k - d] + u[i][j][k + d])

// `steps` is even, here and below, so the results end in the caller's arrays.
KERNEL seismic(int n, int m, int l, float u[n][m][l], float old[n][m][l], float speed[n][m][l],
               int steps) {
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int i = 2; i < n - 2; i++)
            for (int j = 2; j < m - 2; j++)
#pragma omp simd
                for (int k = 2; k < l - 2; k++) {
                    float here = u[i][j][k];
                    float laplacian = -7.5f * here + 4.0f / 3 * RING(1) - RING(2) / 12;
                    old[i][j][k] = 2 * here - old[i][j][k] + speed[i][j][k] * laplacian;
                }
        SWAP(u, old);
    }
}

static const int MOVES[9][2] = {{0, 0}, {0, 1},  {1, 0},   {0, -1}, {-1, 0},
                                {1, 1}, {1, -1}, {-1, -1}, {-1, 1}};
static const float WEIGHTS[9] = {4.f / 9,  1.f / 9,  1.f / 9,  1.f / 9, 1.f / 9,
                                 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};

static inline void collide(float *restrict out, float (*rows[3])[9], const int columns[3]) {
    float g[9], density = 0, ux = 0, uy = 0;
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        density += g[q] = rows[1 - MOVES[q][0]][columns[1 - MOVES[q][1]]][q];
        uy += g[q] * MOVES[q][0], ux += g[q] * MOVES[q][1];
    }
    ux /= density, uy /= density;
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        float along = 3 * (MOVES[q][0] * uy + MOVES[q][1] * ux);
        float shape = 1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy);
        out[q] = g[q] + 1.2f * (WEIGHTS[q] * density * shape - g[q]);
    }
}

KERNEL lattice(int n, int m, float f[n][m][9], float next[n][m][9], int steps) {
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int i = 0; i < n; i++) {
            float (*rows[3])[9] = {f[(i + n - 1) % n], f[i], f[(i + 1) % n]};
            collide(next[i][0], rows, (int[]){m - 1, 0, 1});
#pragma GCC ivdep
            for (int j = 1; j < m - 1; j++) collide(next[i][j], rows, (int[]){j - 1, j, j + 1});
            collide(next[i][m - 1], rows, (int[]){m - 2, m - 1, 0});
        }
        SWAP(f, next);
    }
}

KERNEL pivoting(int n, double x[restrict n][6], double systems[restrict n][6][7]) {
#pragma omp parallel for
    for (int s = 0; s < n; s++) {
        double a[6][7];
        memcpy(a, systems[s], sizeof a);
        for (int k = 0; k < 6; k++) {
            int best = k;
            for (int r = k + 1; r < 6; r++)
                if (fabs(a[r][k]) > fabs(a[best][k])) best = r;
            for (int c = 0; c < 7; c++) {
                double was = a[k][c];
                a[k][c] = a[best][c], a[best][c] = was;
            }
            for (int r = k + 1; r < 6; r++) {
                double factor = a[r][k] / a[k][k];
                for (int c = k + 1; c < 7; c++) a[r][c] -= factor * a[k][c];
            }
        }
        for (int r = 5; r >= 0; r--) {
            double rest = a[r][6];
            for (int c = r + 1; c < 6; c++) rest -= a[r][c] * x[s][c];
            x[s][r] = rest / a[r][r];
        }
    }
}

KERNEL convolution(int batch, int side, int size, int channels, int filters,
                   float out[restrict batch][side][side][filters],
                   float image[restrict batch][side + size - 1][side + size - 1][channels],
                   float filter[restrict size][size][channels][filters]) {
#pragma omp parallel for collapse(2)
    for (int n = 0; n < batch; n++)
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++) {
                float sum[filters];
                memset(sum, 0, sizeof sum);
                for (int dy = 0; dy < size; dy++)
                    for (int dx = 0; dx < size; dx++)
                        for (int c = 0; c < channels; c++)
                            for (int f = 0; f < filters; f++)
                                sum[f] += image[n][y + dy][x + dx][c] * filter[dy][dx][c][f];
                for (int f = 0; f < filters; f++) out[n][y][x][f] = fmaxf(sum[f], 0);
            }
}

KERNEL alignment(int n, int len, int16_t *restrict best, uint8_t reads[restrict n][100],
                 const uint8_t *restrict reference) {
#pragma omp parallel for
    for (int r = 0; r < n; r++) {
        int16_t row[101] = {0}, top = 0;
        for (int i = 0; i < len; i++)
            for (int j = 1, diagonal = 0; j < 101; j++) {
                int paired = diagonal + (reads[r][j - 1] == reference[i] ? 2 : -1);
                diagonal = row[j];
                row[j] = MAX(MAX(MAX(paired, 0), row[j] - 2), row[j - 1] - 2);
                top = MAX(top, row[j]);
            }
        best[r] = top;
    }
}

// The two ends of a row are apart, so that the rest has no clamps.
#define CLAMPED_ROWS(body) \
    _Pragma("omp parallel for") for (int i = 0; i < n; i++) { \
        int above = MAX(i - 1, 0), below = MIN(i + 1, n - 1); \
        for (int j = 0; j < m; j += m - 1) { \
            int before = MAX(j - 1, 0), after = MIN(j + 1, m - 1); \
            body \
        } \
        _Pragma("omp simd") for (int j = 1; j < m - 1; j++) { \
            int before = j - 1, after = j + 1; \
            body \
        } \
    }
#define SLOPES \
    float here = image[i][j], up = image[above][j] - here, down = image[below][j] - here; \
    float left = image[i][before] - here, right = image[i][after] - here;

KERNEL speckle(int n, int m, float image[n][m], float rate[n][m], float next[n][m], int steps) {
    for (int step = 0; step < steps; step++) {
        float sum = 0, squares = 0;
        for (int i = 0; i < 128; i++)
            for (int j = 0; j < 128; j++) sum += image[i][j], squares += image[i][j] * image[i][j];
        float noise = squares * 16384 / (sum * sum) - 1;
        CLAMPED_ROWS(SLOPES
            float bend = (up + down + left + right) / here;
            float steep = (up * up + down * down + left * left + right * right) / (here * here);
            float q = (0.5f * steep - bend * bend / 16) / ((1 + 0.25f * bend) * (1 + 0.25f * bend));
            rate[i][j] = fminf(fmaxf(1 / (1 + (q - noise) / (noise * (1 + noise))), 0), 1);)
        CLAMPED_ROWS(SLOPES
            float flow = rate[i][j] * (up + left) + rate[below][j] * down + rate[i][after] * right;
            next[i][j] = here + 0.125f * flow;)
        SWAP(image, next);
    }
}

KERNEL colours(int n, uint8_t out[restrict n][3], uint8_t pixels[restrict n][3]) {
#pragma omp parallel for simd
    for (int i = 0; i < n; i++) {
        int r = pixels[i][0], g = pixels[i][1], b = pixels[i][2];
        int y = (77 * r + 150 * g + 29 * b + 128) >> 8;
        int cb = ((-43 * r - 85 * g + 128 * b + 128) >> 8) + 128;
        int cr = ((128 * r - 107 * g - 21 * b + 128) >> 8) + 128;
        out[i][0] = MIN(MAX(y, 0), 255), out[i][1] = MIN(MAX(cb, 0), 255);
        out[i][2] = MIN(MAX(cr, 0), 255);
    }
}

KERNEL symmetrize(int n, double out[restrict n][n], double a[restrict n][n]) {
#pragma omp parallel for
    for (int top = 0; top < n; top += 64)
        for (int left = 0; left < n; left += 64)
            for (int i = top; i < MIN(top + 64, n); i++)
                for (int j = left; j < MIN(left + 64, n); j++) out[i][j] = 0.5 * (a[i][j] + a[j][i]);
}

static void applications(char **argv) {
    if (IS("attention")) {
        int size = 8 * 512 * 64;
        void *q = FIELD(float, size, 1, -1, 1), *k = FIELD(float, size, 2, -1, 1);
        void *v = FIELD(float, size, 3, -1, 1), *out = ZEROS(float, size);
        TIME(attention(8, 512, 64, out, q, k, v));
        CHECK(float, out, size);
    }
    if (IS("gemver")) {
        int n = 3000;
        void *a = FIELD(double, n * n, 1, -1, 1), *w = ZEROS(double, n);
        void *u = FIELD(double, 2 * n, 2, -1, 1), *v = FIELD(double, 2 * n, 3, -1, 1);
        void *y = FIELD(double, n, 4, -1, 1);
        TIME(gemver(n, a, w, u, v, y));
        CHECK(double, w, n);
    }
    if (IS("seismic")) {
        int size = 400 * 120 * 200;
        void *u = FIELD(float, size, 1, -1, 1), *old = FIELD(float, size, 1, -1, 1);
        void *speed = FIELD(float, size, 2, 0.05, 0.1);
        TIME(seismic(400, 120, 200, u, old, speed, 12));
        CHECK(float, u, size);
    }
    if (IS("lattice")) {
        int size = 400 * 600 * 9;
        void *f = FIELD(float, size, 1, 0.1, 0.12), *next = ZEROS(float, size);
        TIME(lattice(400, 600, f, next, 20));
        CHECK(float, f, size);
    }
    if (IS("pivoting")) {
        int n = 200000;
        double (*systems)[6][7] = FIELD(double, 42 * n, 1, -1, 1);
        for (int s = 0; s < n; s++)
            for (int r = 0; r < 6; r++) systems[s][r][(r + (int)noise(s, 2, 0, 6)) % 6] += 8;
        void *x = ZEROS(double, 6 * n);
        TIME(pivoting(n, x, systems));
        CHECK(double, x, 6 * n);
    }
    if (IS("convolution")) {
        void *image = FIELD(float, 8 * 58 * 58 * 32, 1, -1, 1), *out = ZEROS(float, 8 * 56 * 56 * 64);
        void *filter = FIELD(float, 3 * 3 * 32 * 64, 2, -1, 1);
        TIME(convolution(8, 56, 3, 32, 64, out, image, filter));
        CHECK(float, out, 8 * 56 * 56 * 64);
    }
    if (IS("alignment")) {
        void *reads = FIELD(uint8_t, 2048 * 100, 1, 0, 4), *reference = FIELD(uint8_t, 300, 2, 0, 4);
        void *best = ZEROS(int16_t, 2048);
        TIME(alignment(2048, 300, best, reads, reference));
        CHECK(int16_t, best, 2048);
    }
    if (IS("speckle")) {
        int size = 1000 * 1200;
        void *image = FIELD(float, size, 1, 1, 2), *rate = ZEROS(float, size), *next = ZEROS(float, size);
        TIME(speckle(1000, 1200, image, rate, next, 4));
        CHECK(float, image, size);
    }
    if (IS("colours")) {
        int n = 3840 * 2160;
        void *pixels = FIELD(uint8_t, 3 * n, 1, 0, 256), *out = ZEROS(uint8_t, 3 * n);
        TIME(colours(n, out, pixels));
        CHECK(uint8_t, out, 3 * n);
    }
    if (IS("symmetrize")) {
        int n = 3000;
        void *a = FIELD(double, n * n, 1, -1, 1), *out = ZEROS(double, n * n);
        TIME(symmetrize(n, out, a));
        CHECK(double, out, n * n);
    }
}
