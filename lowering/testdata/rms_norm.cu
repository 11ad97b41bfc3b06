using bf16 = unsigned short;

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

// Changes nothing, but keeps the compiler from holding on to what it has computed from x.
__device__ __forceinline__ void refresh_word(int &x) { asm volatile("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(x)); }
__device__ __forceinline__ void refresh_word(float &x) { asm volatile("prmt.b32 %0, %0, 0, 0x3210;" : "+f"(x)); }

template <class T, int N>
__device__ __forceinline__ void refresh(T (&words)[N]) {
#pragma unroll
  for (int n = 0; n < N; ++n) refresh_word(words[n]);
}

__device__ __forceinline__ unsigned half_of(int word, int n) { return (unsigned)word >> 16 * n & 0xffff; }

__device__ __forceinline__ float from_bf16(unsigned bits) { return __uint_as_float(bits << 16); }

__device__ __forceinline__ int pack_bf16(float low, float high) {
  int word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

template <class T>
__device__ __forceinline__ T shuffle_xor(T x, int lanes) { return __shfl_xor_sync(0xffffffff, x, lanes); }

extern "C" __global__ void __launch_bounds__(128) fused_f6d96b08bbdfeec7(
    const bf16 *__restrict__ in_x,
    const bf16 *__restrict__ in_w,
    bf16 *__restrict__ out_y,
    float arg_eps,
    int n0) {
  const int tx = (int)threadIdx.x;
  const int ty = (int)threadIdx.y;
  const int bx = (int)blockIdx.x;
  const int x_at = bx * 4096 + ty * 256 + tx * 8;
  const int w_at = ty * 256 + tx * 8;
  float sum_thread;
  int x_tile[16];
  sum_thread = 0.0f;
  #pragma unroll
  for (int i = 0; i < 4; ++i) load_vector<4>(&x_tile[i * 4], &in_x[x_at + i * 1024]);
  #pragma unroll
  for (int i = 0; i < 4; ++i) {
    #pragma unroll
    for (int v = 0; v < 8; ++v) {
      float cast3 = from_bf16(half_of(x_tile[i * 4 + v / 2], v % 2));
      sum_thread = fmaf(cast3, cast3, sum_thread);
    }
  }
  float sum_warp = sum_thread;
  #pragma unroll
  for (int hop = 0; hop < 5; ++hop) sum_warp += shuffle_xor(sum_warp, 16 >> hop);
  __shared__ float sum_shared[4];
  if (tx == 0) sum_shared[ty] = sum_warp;
  __syncthreads();
  float sum = 0.0f;
  #pragma unroll
  for (int warp = 0; warp < 4; ++warp) sum += sum_shared[warp];
  float rsqrt10 = rsqrtf(sum / 4096.0f + arg_eps);
  refresh(x_tile);
  #pragma unroll
  for (int i = 0; i < 4; ++i) {
    int w_tile[4];
    load_vector<4>(&w_tile[0], &in_w[w_at + i * 1024]);
    float mul13[8];
    #pragma unroll
    for (int v = 0; v < 8; ++v) {
      mul13[v] = from_bf16(half_of(x_tile[i * 4 + v / 2], v % 2)) * rsqrt10 * from_bf16(half_of(w_tile[v / 2], v % 2));
    }
    store_vector(&out_y[x_at + i * 1024],
        pack_bf16(mul13[0], mul13[1]),
        pack_bf16(mul13[2], mul13[3]),
        pack_bf16(mul13[4], mul13[5]),
        pack_bf16(mul13[6], mul13[7]));
  }
}
