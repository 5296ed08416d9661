// The workloads of suite/kernels.rs, with a thread for each iteration of their parallel loops. It is a part of twins.cu.

template <class T>
struct Vec3 {
    T x, y, z;
    __device__ Vec3 operator+(Vec3 b) const { return {x + b.x, y + b.y, z + b.z}; }
    __device__ Vec3 operator-(Vec3 b) const { return {x - b.x, y - b.y, z - b.z}; }
    __device__ Vec3 operator*(T k) const { return {x * k, y * k, z * k}; }
    __device__ T dot(Vec3 b) const { return x * b.x + y * b.y + z * b.z; }
    __device__ Vec3 cross(Vec3 b) const { return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x}; }
    __device__ T length() const { return sqrt(dot(*this)); }
    __device__ Vec3 unit() const { return *this * (1 / length()); }
};

KERNEL fdtd_electric(OUT(double) ex, OUT(double) ey, IN(double) hz, int m, int step) {
    int i = blockIdx.y, j = thread(), at = i * m + j;
    if (j >= m) return;
    ey[at] = i == 0 ? 0.1 * step : ey[at] - 0.5 * (hz[at] - hz[at - m]);
    if (j > 0) ex[at] -= 0.5 * (hz[at] - hz[at - 1]);
}

KERNEL fdtd_magnetic(OUT(double) hz, IN(double) ex, IN(double) ey, int m) {
    int j = thread(), at = blockIdx.y * m + j;
    if (j < m - 1) hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + m] - ey[at]);
}

// Fused by hand, with no temporaries.
KERNEL hdiff(OUT(double) out, IN(double) u, IN(double) rate, int n, int m) {
    int j = thread() + 2, at = (blockIdx.z * n + blockIdx.y + 2) * m + j;
    if (j >= m - 2) return;
    auto lap = [&](int k) { return 4 * u[k] - (u[k - m] + u[k + m] + u[k - 1] + u[k + 1]); };
    auto flux = [&](int here, int next) {
        double flux = lap(next) - lap(here);
        return flux * (u[next] - u[here]) > 0 ? 0 : flux;
    };
    out[at] = u[at] - rate[at] * (flux(at, at + m) - flux(at - m, at) + flux(at, at + 1) - flux(at - 1, at));
}

KERNEL softmax(OUT(float) out, IN(float) x, int n, int m) {
    int i = thread();
    if (i >= n) return;
    out += i * m, x += i * m;
    float top = -3.4e38f, sum = 0;
    for (int j = 0; j < m; j++) top = fmaxf(top, x[j]);
    for (int j = 0; j < m; j++) sum += out[j] = expf(x[j] - top);
    for (int j = 0; j < m; j++) out[j] /= sum;
}

// A tridiagonal solve for each line. Its points are `along` apart, and the lines `across`.
KERNEL adi(OUT(double) to, IN(double) from, IN(double) rate, OUT(double) p, OUT(double) q, int n, int along, int across) {
    int line = thread() + 1;
    if (line >= n - 1) return;
    for (int k = 1; k < n - 1; k++) {
        int at = line * across + k * along;
        double r = rate[at], rhs = from[at] + r * (from[at - across] - 2 * from[at] + from[at + across]);
        double w = 1 / (1 + r * (2 - p[at - along]));
        p[at] = r * w;
        q[at] = (rhs + r * q[at - along]) * w;
    }
    for (int k = n - 2; k > 0; k--) {
        int at = line * across + k * along;
        to[at] = p[at] * to[at + along] + q[at];
    }
}

KERNEL floyd(int *path, int n, int k) {
    int i = blockIdx.y, j = thread();
    if (j >= n) return;
    int via = path[i * n + k] + path[k * n + j];
    if (via < path[i * n + j]) path[i * n + j] = via;
}

KERNEL center(OUT(double) centered, IN(double) data, int n, int m) {
    int j = thread();
    if (j >= m) return;
    double sum = 0;
    for (int k = 0; k < n; k++) sum += data[k * m + j];
    double mean = sum / n;
    for (int k = 0; k < n; k++) centered[k * m + j] = data[k * m + j] - mean;
}

KERNEL covariance(OUT(double) out, IN(double) centered, int n, int m) {
    int i = blockIdx.y, j = thread();
    if (j < i || j >= m) return;
    double sum = 0;
    for (int k = 0; k < n; k++) sum += centered[k * m + i] * centered[k * m + j];
    out[i * m + j] = out[j * m + i] = sum / (n - 1);
}

struct Vertex { Vec3<float> position, normal; };
struct Binding { unsigned bones[4]; float weights[4]; };
struct Bone {
    Vec3<float> axes[3], origin;
    __device__ Vec3<float> turn(Vec3<float> v) const { return axes[0] * v.x + axes[1] * v.y + axes[2] * v.z; }
};

KERNEL skinning(OUT(Vertex) out, IN(Vertex) rest, IN(Binding) bindings, IN(Bone) bones, int n) {
    int i = thread();
    if (i >= n) return;
    Vec3<float> position{}, normal{};
    for (int k = 0; k < 4; k++) {
        const Bone &bone = bones[bindings[i].bones[k]];
        position = position + (bone.turn(rest[i].position) + bone.origin) * bindings[i].weights[k];
        normal = normal + bone.turn(rest[i].normal) * bindings[i].weights[k];
    }
    out[i] = {position, normal.unit()};
}

KERNEL deposit(OUT(float) grid, IN(Vec3<float>) position, IN(float) charge, int n, int side) {
    int p = thread();
    if (p >= n) return;
    Vec3<float> at = position[p];
    int i = at.x, j = at.y, k = at.z;
    float x = at.x - i, y = at.y - j, z = at.z - k, wx[] = {1 - x, x}, wy[] = {1 - y, y}, wz[] = {1 - z, z};
    for (int a = 0; a < 2; a++)
        for (int b = 0; b < 2; b++)
            for (int c = 0; c < 2; c++)
                atomicAdd(grid + ((i + a) * side + j + b) * side + k + c, charge[p] * wx[a] * wy[b] * wz[c]);
}

KERNEL cell_forces(OUT(Vec3<double>) force, IN(Vec3<double>) atoms, IN(int) starts, int n, int side) {
    int i = thread();
    if (i >= n) return;
    Vec3<double> here = atoms[i], sum{};
    int x = here.x, y = here.y, z = here.z;
    for (int a = max(x - 1, 0); a < min(x + 2, side); a++)
        for (int b = max(y - 1, 0); b < min(y + 2, side); b++)
            for (int c = max(z - 1, 0); c < min(z + 2, side); c++) {
                int cell = (a * side + b) * side + c;
                for (int j = starts[cell]; j < starts[cell + 1]; j++) {
                    Vec3<double> d = here - atoms[j];
                    double r2 = d.dot(d);
                    if (j != i && r2 < 1) {
                        double s2 = 0.09 / r2, s6 = s2 * s2 * s2;
                        sum = sum + d * (s2 * s6 * (2 * s6 - 1));
                    }
                }
            }
    force[i] = sum;
}

__device__ float scene(Vec3<float> p) {
    auto tile = [](float x) { return x - 3 * floorf(x / 3) - 1.5f; };
    float ball = Vec3<float>{tile(p.x), p.y - 0.5f, tile(p.z)}.length() - 0.6f;
    float radial = sqrtf(p.x * p.x + (p.y - 1.5f) * (p.y - 1.5f)) - 1.2f;
    float ring = sqrtf(radial * radial + (p.z - 6) * (p.z - 6)) - 0.3f;
    float solid = fminf(ball, ring), blend = fmaxf(0.4f - fabsf(solid - p.y), 0);
    return fminf(solid, p.y) - 0.625f * blend * blend;
}

KERNEL raymarch(OUT(float) depth, int m, int limit) {
    int i = blockIdx.y, j = thread();
    if (j >= m) return;
    Vec3<float> ray = Vec3<float>{(float)j / m - 0.5f, 0.2f - (float)i / m, 0.8f}.unit();
    float t = 0;
    for (int step = 0; step < limit; step++) {
        float distance = scene(Vec3<float>{0.2f, 2, 0} + ray * t);
        if (distance < 1e-3f || t > 40) break;
        t += distance;
    }
    depth[i * m + j] = fminf(t, 40);
}

KERNEL motion(OUT(unsigned) shift, IN(unsigned char) frame, IN(unsigned char) before, int n, int m, int window) {
    int block = thread(), i = block / m, j = block % m, width = 16 * m, wider = width + window - 1;
    if (i >= n) return;
    unsigned least = ~0u;
    for (int dy = 0; dy < window; dy++)
        for (int dx = 0; dx < window; dx++) {
            unsigned sum = 0;
            for (int y = 16 * i; y < 16 * i + 16; y++) {
                const unsigned char *a = frame + y * width + 16 * j, *b = before + (y + dy) * wider + 16 * j + dx;
                for (int x = 0; x < 16; x++) sum = __usad(a[x], b[x], sum);
            }
            if (sum < least) least = sum, shift[block] = dy * window + dx;
        }
}

// The cavity's kernels run over the inner points. `half` is the reciprocal of twice their distance.
#define INNER_POINT \
    int j = thread() + 1, at = (blockIdx.y + 1) * n + j; \
    if (j >= n - 1) return
#define DX(f) ((f[at + 1] - f[at - 1]) * half)
#define DY(f) ((f[at + n] - f[at - n]) * half)
#define AROUND(f) (f[at - n] + f[at + n] + f[at - 1] + f[at + 1])
#define CHANGE(f) (0.4 * half * half * (AROUND(f) - 4 * f[at]) - u[at] * DX(f) - v[at] * DY(f))

KERNEL cavity_source(OUT(double) source, IN(double) u, IN(double) v, int n, double square) {
    INNER_POINT;
    double half = 0.25 * (n - 1), ux = DX(u), uy = DY(u), vx = DX(v), vy = DY(v);
    source[at] = square * ((ux + vy) * 1000 - ux * ux - 2 * uy * vx - vy * vy);
}

KERNEL cavity_sweep(OUT(double) next, IN(double) p, IN(double) source, int n) {
    INNER_POINT;
    next[at] = 0.25 * (AROUND(p) - source[at]);
}

KERNEL cavity_edges(double *p, int n) {
    int k = thread() + 1;
    if (k < n - 1) p[k * n] = p[k * n + 1], p[k * n + n - 1] = p[k * n + n - 2], p[k] = p[n + k];
}

KERNEL cavity_velocity(OUT(double) next_u, OUT(double) next_v, IN(double) u, IN(double) v, IN(double) p, int n) {
    INNER_POINT;
    double half = 0.25 * (n - 1);
    next_u[at] = u[at] + 0.001 * (CHANGE(u) - DX(p));
    next_v[at] = v[at] + 0.001 * (CHANGE(v) - DY(p));
}

KERNEL gmm_offsets(OUT(double) offset, OUT(double) weight, IN(double) alpha, IN(double) factor, int parts, int d) {
    int k = thread();
    if (k >= parts) return;
    double sum = alpha[k];
    for (int r = 0; r < d; r++) sum += log(factor[(k * d + r) * d + r]);
    offset[k] = sum;
    atomicAdd(weight, exp(alpha[k]));
}

KERNEL gmm_scores(OUT(double) score, IN(double) offset, IN(double) mean, IN(double) factor, IN(double) x, int n, int parts, int d) {
    int at = thread(), i = at / parts, k = at % parts;
    if (i >= n) return;
    double square = 0;
    for (int r = 0; r < d; r++) {
        double row = 0;
        for (int c = 0; c <= r; c++) row += factor[(k * d + r) * d + c] * (x[i * d + c] - mean[k * d + c]);
        square += row * row;
    }
    score[at] = offset[k] - 0.5 * square;
}

KERNEL gmm_total(OUT(double) total, IN(double) score, int n, int parts) {
    int i = thread();
    double own = 0;
    if (i < n) {
        double top = -1e308, sum = 0;
        for (int k = 0; k < parts; k++) top = fmax(top, score[i * parts + k]);
        for (int k = 0; k < parts; k++) sum += exp(score[i * parts + k] - top);
        own = top + log(sum);
    }
    add_over_warp(total, own);
}

// The structs have their fields in the order that rustc gives them. With any other, the results would differ.
struct Camera { double radial[2]; Vec3<double> rotation, center; double focal; };
struct Sighting { double pixel[2]; unsigned camera, point; };

KERNEL bundle(OUT(double) total, IN(Camera) cameras, IN(Vec3<double>) points, IN(Sighting) sightings, int n) {
    double own = 0;
    for (int i = thread(); i < n; i += threads()) {
        Sighting seen = sightings[i];
        Camera camera = cameras[seen.camera];
        Vec3<double> p = points[seen.point] - camera.center, axis = camera.rotation.unit();
        double sin, cos;
        sincos(camera.rotation.length(), &sin, &cos);
        Vec3<double> q = p * cos + axis.cross(p) * sin + axis * (axis.dot(p) * (1 - cos));
        double x = q.x / q.z, y = q.y / q.z, r2 = x * x + y * y;
        double zoom = camera.focal * (1 + r2 * (camera.radial[0] + r2 * camera.radial[1]));
        double dx = zoom * x - seen.pixel[0], dy = zoom * y - seen.pixel[1];
        own += dx * dx + dy * dy;
    }
    add_over_warp(total, own);
}

KERNEL wave_step(OUT(float) next, IN(float) u, IN(float) old, IN(float) speed, int n) {
    INNER_POINT;
    next[at] = 2 * u[at] - old[at] + speed[at] * speed[at] * (AROUND(u) - 4 * u[at]);
}

KERNEL wave_misfit(OUT(float) total, IN(float) row, IN(float) readings, int receivers) {
    int r = thread();
    float gap = r < receivers ? row[4 * r] - readings[r] : 0;
    add_over_warp(total, gap * gap);
}
