// Times autotune_rms with a driver that does nothing, and prints the nanoseconds
// of a call: at one tuned shape, at the tuned shapes in scattered order, and at
// an unaligned address, which is offered to the most kernels.
#include <autotune.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0 : 1 << 20;
  return 0;
}
CUresult cuLibraryLoadData(CUlibrary *l, const void *i, CUjit_option *j, void **v, unsigned n, CUlibraryOption *o, void **w, unsigned m) { return 0; }
CUresult cuLibraryGetKernel(CUkernel *k, CUlibrary l, const char *name) { return 0; }
CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel k, CUdevice device) { return 0; }
CUresult cuKernelGetFunction(CUfunction *f, CUkernel k) { return 0; }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) { return 0; }
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **parameters, void **extra) { return 0; }

enum { CALLS = 2000000, SCATTERED = 1 << 14 };
static int64_t shapes[SCATTERED][2];

static double time_calls(int distinct, size_t offset) {
  char *p = (char *)0x10000 + offset;
  clock_t start = clock();
  for (int i = 0; i < CALLS; i++) {
    if (autotune_rms(p, p, p, 1e-6f, shapes[i & (distinct - 1)], p, 1 << 30, NULL)) exit(1);
  }
  return (double)(clock() - start) / CLOCKS_PER_SEC / CALLS * 1e9;
}

int main(int argc, char **argv) {
  int widths = atoi(argv[1]), batches = atoi(argv[2]);
  for (int i = 0; i < SCATTERED; i++) shapes[i][0] = 16 << rand() % batches, shapes[i][1] = 256 * (1 + rand() % widths);
  printf("%f %f %f", time_calls(1, 0), time_calls(SCATTERED, 0), time_calls(1, 2));
}
