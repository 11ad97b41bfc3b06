using i64 = long long;

using i8 = signed char;

using u8 = unsigned char;

using f16 = unsigned short;

using bf16 = unsigned short;

using f8e4m3 = unsigned char;

using f8e5m2 = unsigned char;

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

// Reads 16 bytes that will not be needed again.
template <int N, class T>
__device__ __forceinline__ void load_vector_once(T *to, const void *from) {
  int words[4];
  asm volatile("ld.global.cs.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "l"(__cvta_generic_to_global(from)));
  memcpy(to, words, sizeof words);
}

// Writes 16 bytes that will not be needed soon.
template <class T, class... Rest>
__device__ __forceinline__ void store_vector_once(void *to, T first, Rest... rest) {
  const T values[] = {first, rest...};
  int words[4];
  memcpy(words, values, sizeof words);
  asm volatile("st.global.cs.v4.b32 [%4], {%0, %1, %2, %3};"
      : : "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "l"(__cvta_generic_to_global(to)));
}

extern __shared__ __align__(16) char staging[];

// Starts to copy some bytes to shared memory, with zeros after them up to 16.
__device__ __forceinline__ void copy_async(void *to, const void *from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
      : : "r"((unsigned)__cvta_generic_to_shared(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes) : "memory");
}

// The same, of bytes that will not be needed again.
__device__ __forceinline__ void copy_async_once(void *to, const void *from, int bytes) {
  long long policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;"
      : : "r"((unsigned)__cvta_generic_to_shared(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes), "l"(policy) : "memory");
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }

template <int Pending>
__device__ __forceinline__ void await_copies() { asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory"); }

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" : : : "memory");
}

__device__ __forceinline__ void leave_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" : : : "memory");
}

// Reads the same element of another block's shared memory.
template <class T>
__device__ __forceinline__ T load_remote(const T *element, int block) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"((unsigned)__cvta_generic_to_shared(element)), "r"(block));
  T x;
  if constexpr (sizeof x == 4) {
    int bits;
    asm volatile("ld.shared::cluster.b32 %0, [%1];" : "=r"(bits) : "r"(address) : "memory");
    memcpy(&x, &bits, sizeof x);
  } else {
    long long bits;
    asm volatile("ld.shared::cluster.b64 %0, [%1];" : "=l"(bits) : "r"(address) : "memory");
    memcpy(&x, &bits, sizeof x);
  }
  return x;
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

__device__ __forceinline__ unsigned byte_of(int word, int n) { return (unsigned)word >> 8 * n & 0xff; }

__device__ __forceinline__ int pack_halves(unsigned a, unsigned b) { return a | b << 16; }

__device__ __forceinline__ int pack_bytes(u8 a, u8 b, u8 c, u8 d) { return a | b << 8 | c << 16 | (unsigned)d << 24; }

__device__ __forceinline__ float from_bf16(unsigned bits) { return __uint_as_float(bits << 16); }

__device__ __forceinline__ float from_f16(f16 bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

__device__ __forceinline__ float from_f8e5m2(f8e5m2 bits) { return from_f16(bits << 8); }

__device__ __forceinline__ float from_f8e4m3(f8e4m3 bits) {
  if ((bits & 0x7f) == 0x7f) return __uint_as_float(0x7fffffff);
  return __uint_as_float((bits & 0x80u) << 24 | (bits & 0x7fu) << 20) * 0x1p120f;
}

__device__ __forceinline__ bf16 to_bf16(float x) {
  bf16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

__device__ __forceinline__ f16 to_f16(float x) {
  f16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

__device__ __forceinline__ int pack_bf16(float low, float high) {
  int word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

__device__ __forceinline__ int pack_f16(float low, float high) {
  int word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// Adding a power of two whose last place is the format's does the rounding.
__device__ __forceinline__ u8 to_fp8(float x, int mantissa, int bias, float largest) {
  if (x != x) return 0x7f;
  const float magnitude = fminf(fabsf(x), largest);
  const int exponent = max(__float_as_int(magnitude) >> 23, 128 - bias);
  const int power = (exponent + 23 - mantissa) << 23;
  const int steps = __float_as_int(magnitude + __int_as_float(power)) - power;
  return (__float_as_uint(x) >> 24 & 0x80) | (((exponent - 128 + bias) << mantissa) + steps);
}

__device__ __forceinline__ f8e4m3 to_f8e4m3(float x) { return to_fp8(x, 3, 7, 448.0f); }

__device__ __forceinline__ f8e5m2 to_f8e5m2(float x) { return to_fp8(x, 2, 15, 57344.0f); }

// Rounds so that rounding again, to a narrower type, is as good as rounding once.
__device__ __forceinline__ float round_to_odd(double x) {
  const float toward_zero = __double2float_rz(x);
  return __uint_as_float(__float_as_uint(toward_zero) | (toward_zero != x));
}

__device__ __forceinline__ i64 to_i64(float x) { return x != x ? 0 : __float2ll_rn(x); }
__device__ __forceinline__ i64 to_i64(double x) { return x != x ? 0 : __double2ll_rn(x); }

template <class T>
__device__ __forceinline__ T saturate_to(T x, T lo, T hi) { return x < lo ? lo : x > hi ? hi : x; }

// Unlike fmaxf, this gives NaN if either operand is NaN.
__device__ __forceinline__ float maximum(float a, float b) {
  float x;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(x) : "f"(a), "f"(b));
  return x;
}

// Unlike fminf, this gives NaN if either operand is NaN.
__device__ __forceinline__ float minimum(float a, float b) {
  float x;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(x) : "f"(a), "f"(b));
  return x;
}

__device__ __forceinline__ double maximum_f64(double a, double b) { return a != a || b != b ? a + b : fmax(a, b); }

__device__ __forceinline__ double minimum_f64(double a, double b) { return a != a || b != b ? a + b : fmin(a, b); }

__device__ __forceinline__ i64 maximum_i64(i64 a, i64 b) { return a > b ? a : b; }

__device__ __forceinline__ i64 minimum_i64(i64 a, i64 b) { return a < b ? a : b; }

__device__ __forceinline__ i64 abs_i64(i64 x) { return x < 0 ? -x : x; }

// Gives 0 for a result below 2^-126.
__device__ __forceinline__ float flushing_exp(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.44269502f));
  return y;
}

// Squaring exp(x / 2) keeps the results that the instruction would flush to 0.
__device__ __forceinline__ float fast_exp(float x) {
  float root;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(x * 0.721347511f));
  return root * root;
}

__device__ __forceinline__ float fast_div(float a, float b) {
  float x;
  asm("div.full.f32 %0, %1, %2;" : "=f"(x) : "f"(a), "f"(b));
  return x;
}

template <class T>
__device__ __forceinline__ T shuffle_xor(T x, int lanes) { return __shfl_xor_sync(0xffffffff, x, lanes); }

// With a branch on i == j, the compiler would read tile[i] as tile[j], from local memory.
template <class T>
__device__ __forceinline__ T choose(bool first, T a, T b) { return first ? a : b; }
