// CUB as a peer: reductions of whole rows, accumulated in float.
#include <cub/cub.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

enum Op { SUM, SUM_SQUARES, MAX, ABS_MAX };

template <Op op> struct Read {
  template <class T> __host__ __device__ float operator()(T element) const {
    const float x = element;
    return op == SUM_SQUARES ? x * x : op == ABS_MAX ? fabsf(x) : x;
  }
};

struct RowStart {
  long long length;
  __host__ __device__ long long operator()(long long row) const { return row * length; }
};

struct Call { void *workspace; size_t *bytes; const void *in; float *out; long long rows, length; cudaStream_t stream; };

template <class Iterator, class Combine> int reduce(Call c, Iterator in, Combine combine, float identity) {
  if (c.rows == 1) return cub::DeviceReduce::Reduce(c.workspace, *c.bytes, in, c.out, c.length, combine, identity, c.stream);
  auto starts = thrust::make_transform_iterator(thrust::make_counting_iterator(0LL), RowStart{c.length});
  return cub::DeviceSegmentedReduce::Reduce(c.workspace, *c.bytes, in, c.out, c.rows, starts, starts + 1, combine, identity, c.stream);
}

template <class T> int typed(int op, Call c) {
  const T *in = static_cast<const T *>(c.in);
  const cuda::std::plus<float> add;
  const cuda::maximum<float> larger;
  switch (op) {
    // A plain pointer lets CUB load vectors.
    case SUM: return reduce(c, in, add, 0);
    case SUM_SQUARES: return reduce(c, thrust::make_transform_iterator(in, Read<SUM_SQUARES>{}), add, 0);
    case MAX: return reduce(c, in, larger, -INFINITY);
    default: return reduce(c, thrust::make_transform_iterator(in, Read<ABS_MAX>{}), larger, 0);
  }
}

// With no workspace, it only sets *bytes. dtype is 0 for f32, 1 for f16 and 2 for bf16.
extern "C" int cub_reduce(int op, int dtype, void *workspace, size_t *bytes, const void *in, float *out,
                          long long rows, long long length, cudaStream_t stream) {
  const Call c{workspace, bytes, in, out, rows, length, stream};
  return dtype == 0 ? typed<float>(op, c) : dtype == 1 ? typed<__half>(op, c) : typed<__nv_bfloat16>(op, c);
}
