/* libcuda.so.1 and libnvidia-ml.so.1 for tests. Each function forwards its
   arguments to the Go process at the socket AUTOTUNE_STANDIN, which decides
   everything. NVIDIA's own header holds the signatures to the real ones. */
#define _GNU_SOURCE
#include <cuda.h>
#include <elf.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;
struct request { char name[48]; word process, thread, gate, bytes, args[12]; };
struct reply { word status, bytes, values[2]; };

static uint32_t gate; /* the one word of mapped host memory */
static _Thread_local struct reply reply;

/* Sends a request with `bytes` from `in`; the reply's bytes go to `out`. */
static int forward(const char *name, struct request request, const void *in, size_t bytes, void *out) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  static int server = -1;
  pthread_mutex_lock(&turn);
  if (server < 0) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, getenv("AUTOTUNE_STANDIN") ?: "", sizeof address.sun_path - 1);
    server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    connect(server, (struct sockaddr *)&address, sizeof address);
  }
  strncpy(request.name, name, sizeof request.name - 1);
  request.process = getpid(), request.thread = gettid(), request.bytes = bytes;
  request.gate = __atomic_load_n(&gate, __ATOMIC_SEQ_CST);
  /* Signals stay blocked, so that no transfer is cut short. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  int ok = send(server, &request, sizeof request, MSG_NOSIGNAL) == sizeof request &&
           (!bytes || send(server, in, bytes, MSG_NOSIGNAL) == (ssize_t)bytes) &&
           recv(server, &reply, sizeof reply, MSG_WAITALL) == sizeof reply &&
           (!reply.bytes || recv(server, out, reply.bytes, MSG_WAITALL) == (ssize_t)reply.bytes);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_mutex_unlock(&turn);
  return ok ? (int)reply.status : CUDA_ERROR_NO_DEVICE;
}

#define EXCHANGE(in, bytes, out, ...) forward(__func__, (struct request){.args = {__VA_ARGS__}}, in, bytes, out)
#define CALL(...) EXCHANGE(NULL, 0, NULL, __VA_ARGS__)
#define GIVE(result, call) ({ int status = call; *(result) = (typeof(*(result)))reply.values[0]; status; })

CUresult cuInit(unsigned flags) { return CALL(flags); }
CUresult cuDriverGetVersion(int *version) { return GIVE(version, CALL(0)); }
CUresult cuDeviceGetCount(int *count) { return GIVE(count, CALL(0)); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return GIVE(device, CALL(ordinal)); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) { return GIVE(value, CALL(device, which)); }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { return EXCHANGE(NULL, 0, name, device, size); }
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return EXCHANGE(NULL, 0, uuid, device); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return GIVE(context, CALL(device)); }
CUresult cuCtxSetCurrent(CUcontext context) { return CALL((word)context); }

CUresult cuCtxGetDevice(CUdevice *device) { return GIVE(device, CALL(0)); }

/* The stand-in has one context, so a thread's stack is a depth. */
static _Thread_local int pushed;
CUresult cuCtxPushCurrent(CUcontext context) { return pushed++ ? CUDA_SUCCESS : cuCtxSetCurrent(context); }
CUresult cuCtxPopCurrent(CUcontext *context) { *context = NULL; return --pushed ? CUDA_SUCCESS : cuCtxSetCurrent(NULL); }

CUresult cuGetErrorName(CUresult error, const char **name) {
  static _Thread_local char text[64];
  *name = text;
  return EXCHANGE(NULL, 0, text, error);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  int status = CALL(0);
  *free = reply.values[0], *total = reply.values[1];
  return status;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { return GIVE(address, CALL(bytes)); }
CUresult cuMemFree(CUdeviceptr address) { return CALL(address); }
CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags) { *host = &gate; return CALL(bytes, flags); }
CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) { return GIVE(address, CALL(host == &gate, flags)); }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) { return EXCHANGE(from, bytes, NULL, to); }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) { return EXCHANGE(NULL, 0, to, from, bytes); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) { return CALL((word)stream, to, from, bytes); }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) { return CALL((word)stream, to, value, bytes); }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return GIVE(stream, CALL(flags)); }
CUresult cuStreamSynchronize(CUstream stream) { return CALL((word)stream); }
CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) { return CALL((word)stream, address, value, flags); }
CUresult cuEventCreate(CUevent *event, unsigned flags) { return GIVE(event, CALL(flags)); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return CALL((word)stream, (word)event); }
CUresult cuEventSynchronize(CUevent event) { return CALL((word)event); }
CUresult cuEventElapsedTime(float *millis, CUevent start, CUevent end) { return EXCHANGE(NULL, 0, millis, (word)start, (word)end); }

/* An image has no length: a cubin ends with a table of headers, a fatbin starts with its size, and PTX ends with a zero. */
static size_t length_of(const void *image) {
  const Elf64_Ehdr *elf = image;
  const struct { uint32_t magic; uint16_t version, header; uint64_t rest; } *fatbin = image;
  if (!strncmp(image, "\x50\xed\x55\xba", sizeof fatbin->magic)) return fatbin->header + fatbin->rest;
  if (strncmp(image, ELFMAG, SELFMAG)) return strlen(image) + 1;
  size_t sections = elf->e_shoff + elf->e_shnum * elf->e_shentsize, segments = elf->e_phoff + elf->e_phnum * elf->e_phentsize;
  return sections > segments ? sections : segments;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) { return GIVE(module, EXCHANGE(image, length_of(image), NULL, 0)); }

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit, void **jit_values, unsigned jit_count,
                           CUlibraryOption *options, void **values, unsigned count) {
  if (jit || jit_values || jit_count || options || values || count) return CUDA_ERROR_NOT_SUPPORTED;
  return GIVE(library, EXCHANGE(image, length_of(image), NULL, 0));
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) { return GIVE(kernel, EXCHANGE(name, strlen(name), NULL, (word)library)); }
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) { return GIVE(function, CALL((word)kernel)); }
CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel, CUdevice device) { return CALL((word)kernel, which, value, device); }

CUresult cuModuleUnload(CUmodule module) { return CALL((word)module); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) { return GIVE(function, EXCHANGE(name, strlen(name), NULL, (word)module)); }
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) { return CALL((word)function, which, value); }

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **parameters, void **extra) {
  unsigned char sizes[512];
  word values[sizeof sizes] = {0}, cooperative = 0, cluster = 0;
  int status = forward("parameterSizes", (struct request){.args = {(word)function}}, NULL, 0, sizes);
  if (status || extra) return status ?: CUDA_ERROR_NOT_SUPPORTED;
  size_t count = reply.bytes;
  for (size_t i = 0; i < count; i++) memcpy(&values[i], parameters[i], sizes[i]);
  for (const CUlaunchAttribute *a = c->attrs; a < c->attrs + c->numAttrs; a++) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) cooperative = a->value.cooperative;
    else if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) cluster = a->value.clusterDim.x | a->value.clusterDim.y << 8 | a->value.clusterDim.z << 16;
    else return CUDA_ERROR_NOT_SUPPORTED;
  }
  return EXCHANGE(values, count * sizeof(word), NULL, (word)c->hStream, (word)function, c->gridDimX, c->gridDimY, c->gridDimZ,
                  c->blockDimX, c->blockDimY, c->blockDimZ, c->sharedMemBytes, cooperative, cluster);
}

int nvmlInit_v2(void) { return CALL(0); }
int nvmlSystemGetDriverVersion(char *version, unsigned size) { return EXCHANGE(NULL, 0, version, size); }
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) { return GIVE(device, EXCHANGE(uuid, strlen(uuid), NULL, 0)); }
int nvmlDeviceGetCurrentClocksEventReasons(void *device, unsigned long long *reasons) { return GIVE(reasons, CALL((word)device)); }
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *infos) { return GIVE(count, CALL((word)device, *count, infos != NULL)); }
