// The benchmark's workloads as a CUDA programmer would write the same algorithms, with no checks.
// Blocks have 256 threads.

#define KERNEL extern "C" __global__ void
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ int threads() { return gridDim.x * blockDim.x; }

template <class T>
__device__ void add_over_warp(T *total, T own) {
    for (int by = 16; by > 0; by /= 2) own += __shfl_down_sync(~0u, own, by);
    if (threadIdx.x % 32 == 0) atomicAdd(total, own);
}

KERNEL triad(OUT(float4) a, IN(float4) b, IN(float4) c, int quads) {
    int i = thread();
    if (i >= quads) return;
    float4 x = b[i], y = c[i];
    a[i] = {x.x + 3 * y.x, x.y + 3 * y.y, x.z + 3 * y.z, x.w + 3 * y.w};
}

// The tiled kernel of the textbooks. `n` is a multiple of 16.
KERNEL matmul(OUT(float) out, IN(float) a, IN(float) b, int n) {
    __shared__ float left[16][16], right[16][16];
    int y = threadIdx.x / 16, x = threadIdx.x % 16, i = 16 * blockIdx.y + y, j = 16 * blockIdx.x + x;
    float sum = 0;
    for (int first = 0; first < n; first += 16) {
        left[y][x] = a[i * n + first + x];
        right[y][x] = b[(first + y) * n + j];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[i * n + j] = sum;
}

KERNEL heat_step(OUT(double) out, IN(double) v, int n) {
    int k = thread() + 1, at = ((blockIdx.z + 1) * n + blockIdx.y + 1) * n + k;
    if (k >= n - 1) return;
    double around = v[at - n * n] + v[at + n * n] + v[at - n] + v[at + n] + v[at - 1] + v[at + 1];
    out[at] = v[at] + 0.1 * (around - 6 * v[at]);
}

// The pull on each body, if `weighted` times minus its mass. It is tiled as in the textbooks, and `n` is a
// multiple of 256.
template <bool weighted>
__device__ void pulls(OUT(float) out, IN(float) x, IN(float) y, IN(float) z, IN(float) m, int n) {
    __shared__ float4 bodies[256];
    int i = thread();
    float ax = 0, ay = 0, az = 0;
    for (int j = threadIdx.x; j < n; j += 256) {
        bodies[threadIdx.x] = {x[j], y[j], z[j], m[j]};
        __syncthreads();
#pragma unroll 16
        for (int k = 0; k < 256; k++) {
            float4 other = bodies[k];
            float dx = other.x - x[i], dy = other.y - y[i], dz = other.z - z[i];
            float inv = rsqrtf(0.01f + dx * dx + dy * dy + dz * dz), pull = other.w * inv * inv * inv;
            ax += dx * pull, ay += dy * pull, az += dz * pull;
        }
        __syncthreads();
    }
    float scale = weighted ? -m[i] : 1;
    out[i] = scale * ax, out[n + i] = scale * ay, out[2 * n + i] = scale * az;
}

KERNEL nbody(OUT(float) out, IN(float) x, IN(float) y, IN(float) z, IN(float) m, int n) {
    pulls<false>(out, x, y, z, m, n);
}

// By hand, and using the symmetry of the pairs, which no differentiation finds.
KERNEL grad_nbody(OUT(float) out, IN(float) p, IN(float) m, int n) {
    pulls<true>(out, p, p + n, p + 2 * n, m, n);
}

KERNEL mandelbrot(OUT(unsigned) out, int n) {
    int i = blockIdx.y, j = thread();
    if (j >= n) return;
    float step = 3.0f / n, cr = j * step - 2, ci = i * step - 1.5f, zr = 0, zi = 0;
    unsigned count = 0;
    for (; count < 256 && zr * zr + zi * zi <= 4; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci, zr = next;
    }
    out[i * n + j] = count;
}

__device__ float cdf(float d) {
    float q = 1 / (1 + 0.2316419f * fabsf(d));
    float poly = 0.31938153f + q * (-0.35656378f + q * (1.7814779f + q * (-1.8212559f + q * 1.3302745f)));
    float tail = 0.3989423f * expf(-0.5f * d * d) * q * poly;
    return d > 0 ? 1 - tail : tail;
}

KERNEL blackscholes(OUT(float) out, IN(float) s, IN(float) k, IN(float) t, int n) {
    const float rate = 0.02f, volatility = 0.3f;
    int i = thread();
    if (i >= n) return;
    float spread = volatility * sqrtf(t[i]);
    float d1 = (logf(s[i] / k[i]) + (rate + 0.5f * volatility * volatility) * t[i]) / spread;
    out[i] = s[i] * cdf(d1) - k[i] * expf(-rate * t[i]) * cdf(d1 - spread);
}

KERNEL dot(OUT(float) total, IN(float4) a, IN(float4) b, int quads) {
    float sum = 0;
    for (int i = thread(); i < quads; i += threads()) {
        float4 x = a[i], y = b[i];
        sum += x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w;
    }
    add_over_warp(total, sum);
}

KERNEL histogram(OUT(unsigned) bins, IN(uint4) values, int quads) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = thread(); i < quads; i += threads()) {
        uint4 four = values[i];
        atomicAdd(own + (four.x >> 24), 1), atomicAdd(own + (four.y >> 24), 1);
        atomicAdd(own + (four.z >> 24), 1), atomicAdd(own + (four.w >> 24), 1);
    }
    __syncthreads();
    atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

KERNEL spmv(OUT(double) y, IN(unsigned) starts, IN(unsigned) columns, IN(double) values, IN(double) x, int n) {
    int i = thread();
    if (i >= n) return;
    double total = 0;
    for (unsigned k = starts[i]; k < starts[i + 1]; k++) total += values[k] * x[columns[k]];
    y[i] = total;
}

__device__ bool is_inside(int i, int j, int n) { return i > 0 && j > 0 && i < n - 1 && j < n - 1; }

__device__ double laplacian(IN(double) v, int n) { return v[-n] + v[n] + v[-1] + v[1] - 4 * v[0]; }

__device__ double conductance(double v) { return 0.1 * (1 + v * v); }

KERNEL heat2d_step(OUT(double) next, IN(double) v, int n) {
    int i = blockIdx.y, j = thread(), at = i * n + j;
    if (j < n) next[at] = v[at] + (is_inside(i, j, n) ? conductance(v[at]) * laplacian(v + at, n) : 0);
}

// From the adjoint `after` the step that started at `v`, times `scale`, to the one before it.
KERNEL heat2d_back(OUT(double) before, IN(double) after, IN(double) v, int scale, int n) {
    int i = blockIdx.y, j = thread(), at = i * n + j;
    if (j >= n) return;
    auto from = [&](int di, int dj) {
        int other = at + di * n + dj;
        return is_inside(i + di, j + dj, n) ? after[other] * conductance(v[other]) : 0;
    };
    double own = is_inside(i, j, n) ? after[at] * 0.2 * v[at] * laplacian(v + at, n) : 0;
    before[at] = scale * (after[at] + own - 4 * from(0, 0) + from(-1, 0) + from(1, 0) + from(0, -1) + from(0, 1));
}

#include "suite.cu"
