template <int N, class T>
struct alignas(N * sizeof(T)) Vector { T at[N]; };

// Reads N elements in one access.
template <int N, class T>
__device__ __forceinline__ void load_vector(T *to, const void *from) {
  const Vector<N, T> vector = *(const Vector<N, T> *)from;
#pragma unroll
  for (int n = 0; n < N; ++n) to[n] = vector.at[n];
}

// Writes its arguments in one access.
template <class T, class... Rest>
__device__ __forceinline__ void store_vector(void *to, T first, Rest... rest) {
  *(Vector<1 + sizeof...(Rest), T> *)to = {{first, rest...}};
}

extern "C" __global__ void __launch_bounds__(128) fused_4afd0dcf7aaa5f98(
    const float *__restrict__ in_x,
    float *__restrict__ out_y,
    int *arrivals,
    float *sum_grid,
    int n0) {
  const int tx = (int)threadIdx.x;
  const int bx = (int)blockIdx.x;
  const int by = (int)blockIdx.y;
  const int x_at = by * 16384 + bx * 512 + tx * 4;
  const int sum_grid_at = by * 4096 + bx * 512 + tx;
  const int sum_grid_at_2 = bx * 512 + tx;
  const int out_y_at = bx * 512 + tx * 4;
  float sum_block[4];
  #pragma unroll
  for (int v = 0; v < 4; ++v) sum_block[v] = 0.0f;
  #pragma unroll 1
  for (int step = 0; step < (n0 + 31) / 32; ++step) {
    if (by * 4 + step * 32 + 3 < n0) {
      float x_tile[16];
      #pragma unroll
      for (int i = 0; i < 4; ++i) load_vector<4>(&x_tile[i * 4], &in_x[x_at + step * 131072 + i * 4096]);
      #pragma unroll
      for (int i = 0; i < 4; ++i) {
        #pragma unroll
        for (int v = 0; v < 4; ++v) sum_block[v] += x_tile[i * 4 + v];
      }
    } else {
      float x_tile[16] = {};
      #pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (by * 4 + step * 32 + i < n0) {
          load_vector<4>(&x_tile[i * 4], &in_x[x_at + step * 131072 + i * 4096]);
        }
      }
      #pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (by * 4 + step * 32 + i < n0) {
          #pragma unroll
          for (int v = 0; v < 4; ++v) sum_block[v] += x_tile[i * 4 + v];
        }
      }
    }
  }
  #pragma unroll
  for (int v = 0; v < 4; ++v) sum_grid[sum_grid_at + v * 128] = sum_block[v];
  // Of the blocks that share these rows, the last to arrive finishes them.
  __shared__ bool is_last;
  __syncthreads();
  if (tx == 0) {
    __threadfence();
    const int ticket = atomicAdd(&arrivals[bx], 1);
    __threadfence();
    is_last = ticket == 7;
  }
  __syncthreads();
  if (!is_last) return;
  float sum[4];
  #pragma unroll
  for (int v = 0; v < 4; ++v) sum[v] = 0.0f;
  #pragma unroll
  for (int part = 0; part < 8; ++part) {
    #pragma unroll
    for (int v = 0; v < 4; ++v) sum[v] += sum_grid[sum_grid_at_2 + part * 4096 + v * 128];
  }
  store_vector(&out_y[out_y_at],
      sum[0],
      sum[1],
      sum[2],
      sum[3]);
}
