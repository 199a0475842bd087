// Patterns from everyday kernels. Each `expect:` comment names the reason and the variable of its line.
#define KERNEL extern "C" __global__ void

KERNEL nearest(const float* distances, int n, int* out) {
  float best[32];
  for (int i = 0; i < 32; ++i) best[i] = 1e30f;
  for (int j = 0; j < n; ++j) {
    const float distance = distances[j * 128 + threadIdx.x];
    int place = 31;
    if (distance >= best[place]) continue;
    for (; place > 0 && best[place - 1] > distance; --place) best[place] = best[place - 1];
    best[place] = distance;  // expect: dynamic-index best
  }
  for (int i = 0; i < 32; ++i) out[i * 128 + threadIdx.x] = best[i];
}

KERNEL pivoting(const double* in, double* out) {
  double a[6][7];
  for (int i = 0; i < 6; ++i)
    for (int j = 0; j < 7; ++j) a[i][j] = in[(i * 7 + j) * 64 + threadIdx.x];
  for (int c = 0; c < 6; ++c) {
    int pivot = c;
    for (int r = c + 1; r < 6; ++r)
      if (fabs(a[r][c]) > fabs(a[pivot][c])) pivot = r;  // expect: dynamic-index a
    for (int j = 0; j < 7; ++j) {
      const double held = a[c][j];
      a[c][j] = a[pivot][j], a[pivot][j] = held;
    }
    for (int r = 0; r < 6; ++r)
      if (r != c) {
        const double factor = a[r][c] / a[c][c];
        for (int j = c; j < 7; ++j) a[r][j] -= factor * a[c][j];
      }
  }
  for (int i = 0; i < 6; ++i) out[i * 64 + threadIdx.x] = a[i][6] / a[i][i];
}

KERNEL lattice(const float* in, float* out, int directions, int width) {
  int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
  int dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  float sum = 0;
  for (int q = 0; q < directions; ++q)
    sum += in[threadIdx.x + dx[q]  // expect: constant-table dx
              + width * dy[q]];  // expect: constant-table dy
  out[threadIdx.x] = sum;
}

KERNEL lattice_on_one_line(const float* in, float* out, int directions, int width) {
  int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
  int dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  float sum = 0;
  for (int q = 0; q < directions; ++q) sum += in[threadIdx.x + dx[q] + width * dy[q]];  // expect: constant-table dx, constant-table dy
  out[threadIdx.x] = sum;
}

KERNEL filled_by_a_long_loop(const float* in, float* out, const int* where, int n) {
  float bins[400];
  for (int i = 0; i < n; ++i) bins[i] = in[i * 32 + threadIdx.x];
  out[threadIdx.x] = bins[where[threadIdx.x]];  // expect: dynamic-index bins
}
