// Loads and launches kernels, through the driver API alone.
#include "runtime.h"

#include <pthread.h>

#define TRY(call)                              \
  do {                                         \
    CUresult status = (call);                  \
    if (status != CUDA_SUCCESS) return status; \
  } while (0)

enum { LINE = 128, PORTABLE_CLUSTER = 8 };

// Whether a smaller card, or one of another generation, might refuse a launch.
static bool demanding(const struct entry *e) { return e->cooperative || e->shared > 0 || e->cluster > 1; }

static CUresult like_tuned(CUdevice device, bool *like) {
  int major, minor, sms, shared;
  TRY(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TRY(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  TRY(cuDeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  TRY(cuDeviceGetAttribute(&shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, device));
  *like = 10 * major + minor == autotune__tuned.arch && sms >= autotune__tuned.sms && shared >= autotune__tuned.shared_per_sm;
  return CUDA_SUCCESS;
}

// A library's handles belong to no context, so every device shares them. Each
// kernel is loaded now, since the driver may synchronize when it loads one.
static CUresult load(struct family *f, CUdevice device) {
  if (atomic_load(&f->devices[device]) != NOT_LOADED) return CUDA_SUCCESS;
  bool like;
  TRY(like_tuned(device, &like));
  if (!f->library) {
    CUlibrary library;
    TRY(cuLibraryLoadData(&library, f->image, NULL, NULL, 0, NULL, NULL, 0));
    f->library = library;
  }
  for (int i = 0; i < f->entry_count; i++) {
    const struct entry *e = &f->entries[i];
    if (demanding(e) && !like) continue;
    if (!f->handles[i]) TRY(cuLibraryGetKernel(&f->handles[i], f->library, e->name));
    CUkernel kernel = f->handles[i];
    if (e->shared > 0) TRY(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)e->shared, kernel, device));
    if (e->cluster > PORTABLE_CLUSTER) TRY(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, kernel, device));
    CUfunction loaded;
    TRY(cuKernelGetFunction(&loaded, kernel));
  }
  atomic_store(&f->devices[device], like ? LIKE_TUNED : UNLIKE_TUNED);
  return CUDA_SUCCESS;
}

static CUresult find_device(struct call *call) {
  static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
  CUdevice device;
  TRY(cuCtxGetDevice(&device));
  if (device >= MOST_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
  while ((call->device = atomic_load_explicit(&call->family->devices[device], memory_order_acquire)) == NOT_LOADED) {
    pthread_mutex_lock(&loading);
    CUresult loaded = load(call->family, device);
    pthread_mutex_unlock(&loading);
    TRY(loaded);
  }
  return CUDA_SUCCESS;
}

bool autotune__begin(struct call *call) { return (call->status = find_device(call)) == CUDA_SUCCESS; }

static size_t whole_lines(size_t bytes) { return (bytes + LINE - 1) / LINE * LINE; }

// It has a line to spare, so that the workspace may start anywhere.
static size_t workspace_bytes(const struct kernel *k) {
  size_t bytes = 0;
  for (int i = 0; i < k->regions.count; i++) bytes += whole_lines((size_t)k->regions.at[i].bytes);
  return bytes ? bytes + LINE : 0;
}

static CUresult launch_stage(const struct call *call, const struct stage *stage, void **parameters) {
  static CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  const struct entry *e = &call->family->entries[stage->entry];
  CUlaunchConfig config = {
      .gridDimX = (unsigned)stage->grid[0], .gridDimY = (unsigned)stage->grid[1], .gridDimZ = 1,
      .blockDimX = e->block[0], .blockDimY = e->block[1], .blockDimZ = e->block[2],
      .sharedMemBytes = e->shared, .hStream = call->stream, .attrs = &cooperative, .numAttrs = e->cooperative,
  };
  return cuLaunchKernelEx(&config, (CUfunction)call->family->handles[stage->entry], parameters, NULL);
}

static CUresult launch(const struct call *call, const struct kernel *k) {
  size_t needed = workspace_bytes(k);
  if (needed && (!call->workspace || call->bytes < needed)) return CUDA_ERROR_INVALID_VALUE;

  // The zeroed regions come first, so that one fill clears them.
  CUdeviceptr regions[k->regions.count + 1], start = whole_lines((uintptr_t)call->workspace), end = start;
  for (int zeroed = 1; zeroed >= 0; zeroed--) {
    for (int i = 0; i < k->regions.count; i++) {
      if (k->regions.at[i].zeroed != zeroed) continue;
      regions[i] = end;
      end += whole_lines((size_t)k->regions.at[i].bytes);
    }
    if (zeroed && end > start) TRY(cuMemsetD8Async(start, 0, end - start, call->stream));
  }

  // Hosts are little-endian, so a 64-bit value also serves a 32-bit parameter.
  void *parameters[k->alignments.count + k->regions.count + call->scalars.count + k->values.count], **next = parameters;
  for (int i = 0; i < k->alignments.count; i++) *next++ = &call->tensors[i];
  for (int i = 0; i < k->regions.count; i++) *next++ = &regions[i];
  for (int i = 0; i < call->scalars.count; i++) *next++ = call->scalars.at[i];
  for (int i = 0; i < k->values.count; i++) *next++ = (void *)&k->values.at[i];
  for (int i = 0; i < k->stages.count; i++) TRY(launch_stage(call, &k->stages.at[i], parameters));
  return CUDA_SUCCESS;
}

bool autotune__offer(struct call *call, const struct kernel *k) {
  bool demands = false;
  for (int i = 0; i < k->stages.count; i++) demands |= demanding(&call->family->entries[k->stages.at[i].entry]);
  if (!call->tensors) {
    size_t needed = workspace_bytes(k);
    if (needed > call->bytes) call->bytes = needed;
    return k->final && !demands;
  }
  if (demands && call->device != LIKE_TUNED) return false;
  for (int i = 0; i < k->alignments.count; i++) {
    uintptr_t address = (uintptr_t)call->tensors[i], alignment = k->alignments.at[i];
    if (alignment && (!address || address & (alignment - 1))) return false;
  }
  call->status = launch(call, k);
  return true;
}
