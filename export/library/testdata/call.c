// Calls an exported function as a user's program would, from two threads at once.
//
//   call FUNCTION OFFSET SHAPE STRIDES FILE...
//
// Each file holds a tensor, which lies OFFSET bytes past an aligned address, and
// is written back afterwards. It prints the function's result.
#include <autotune.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) ((call) ? fprintf(stderr, "%s failed\n", #call), exit(1) : (void)0)

static const char *function;
static int64_t shape[8], strides[8];
static void *t[8];
static CUcontext context;
static CUstream stream;

static void *allocate(size_t offset, size_t bytes) {
  CUdeviceptr address;
  CHECK(cuMemAlloc(&address, (offset + bytes + 15) / 16 * 16 + !bytes));
  return (char *)address + offset;
}

#define OFFER(name, ...)                                                                      \
  if (!strcmp(function, #name)) {                                                             \
    size_t bytes = autotune_##name##_workspace(shape) - (getenv("SHORT_WORKSPACE") != NULL);  \
    return autotune_##name(__VA_ARGS__, shape, bytes ? allocate(3, bytes) : NULL, bytes, stream); \
  }

static CUresult call(void) {
  OFFER(rms, t[0], t[1], t[2], 1e-6f)
  OFFER(rms_norm_bf16_kkr, t[0], t[1], t[2], 1e-6f)
  OFFER(rms_norm_bwd_bf16_kr, t[0], t[1], t[2], t[3], t[4], 1e-6f)
  OFFER(layer_norm_f64_kr, t[0], t[1], t[2], t[3], t[4], t[5], 0.25)
  OFFER(sum_f32_rk, t[0], t[1])
  OFFER(max_f32_kr, t[0], t[1])
  OFFER(sliced, t[0], strides, t[1])
  return CUDA_ERROR_NOT_FOUND;
}

static void *call_on_thread(void *result) {
  CHECK(cuCtxSetCurrent(context));
  *(CUresult *)result = call();
  return NULL;
}

static void parse(char *text, int64_t *values) {
  for (char *field = strtok(text, "x"); field; field = strtok(NULL, "x")) *values++ = atoll(field);
}

int main(int argc, char **argv) {
  static char data[1 << 22];
  size_t sizes[8];
  function = argv[1];
  parse(argv[3], shape);
  parse(argv[4], strides);
  CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 1) || cuCtxSetCurrent(context) || cuStreamCreate(&stream, 0));
  for (int i = 0; i < argc - 5; i++) {
    FILE *file = fopen(argv[5 + i], "rb");
    sizes[i] = fread(data, 1, sizeof data, file);
    t[i] = sizes[i] ? allocate(atoi(argv[2]), sizes[i]) : NULL;
    CHECK(fclose(file) || (t[i] && cuMemcpyHtoD((CUdeviceptr)t[i], data, sizes[i])));
  }
  pthread_t other;
  CUresult results[2];
  CHECK(pthread_create(&other, NULL, call_on_thread, &results[0]));
  call_on_thread(&results[1]);
  CHECK(pthread_join(other, NULL) || results[0] != results[1] || cuStreamSynchronize(stream) || autotune_load());
  for (int i = 0; i < argc - 5; i++) {
    FILE *file = fopen(argv[5 + i], "wb");
    CHECK((t[i] && cuMemcpyDtoH(data, (CUdeviceptr)t[i], sizes[i])) || fwrite(data, 1, sizes[i], file) != sizes[i] || fclose(file));
  }
  printf("%d", results[0]);
}
