// What the generated dispatchers share. It is no part of the library's interface.
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// The count and the address of an array that lasts as long as its block.
#define LIST(type, ...) COUNT(((const type[]){__VA_ARGS__})), (const type[]){__VA_ARGS__}

enum { MOST_DEVICES = 64, MOST_ELEMENTS_LOG2 = 40 };

// The limits that cooperative launches, clusters and large tiles count on.
struct card {
  int arch, sms, shared_per_sm;
};
extern const struct card autotune__tuned;

// An entry point, and all of its launch but the grid.
struct entry {
  const char *name;
  unsigned block[3];
  unsigned cluster;  // blocks, as the entry point itself declares
  unsigned shared;   // dynamic bytes
  bool cooperative;
};

enum readiness { NOT_LOADED, LIKE_TUNED, UNLIKE_TUNED };

// The kernels of one fusion.
struct family {
  const void *image;
  int entry_count;
  const struct entry *entries;
  CUkernel *handles;
  CUlibrary library;
  _Atomic(enum readiness) devices[MOST_DEVICES];
};

// A part of the workspace.
struct region {
  int64_t bytes;
  bool zeroed;
};

struct stage {
  int entry;
  int64_t grid[2];
};

// A kernel at one shape. Its parameters are the tensors, the regions, the
// scalars, and then the values.
struct kernel {
  bool final;  // whether it admits any pointers and strides
  struct { int count; const uint8_t *at; } alignments;  // 0 for a tensor that it does not touch
  struct { int count; const struct region *at; } regions;
  struct { int count; const int64_t *at; } values;
  struct { int count; const struct stage *at; } stages;
};

// A call, or, with no tensors, a question of how much workspace it would need.
struct call {
  struct family *family;
  const void **tensors;
  struct { int count; void *const *at; } scalars;
  void *workspace;
  size_t bytes;
  CUstream stream;

  enum readiness device;
  CUresult status;
};

static inline bool valid_shape(const int64_t *shape, int rank) {
  if (!shape) return false;
  double elements = 1;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0) return false;
    if (shape[axis] > 0) elements *= (double)shape[axis];
  }
  return elements <= (double)(1LL << MOST_ELEMENTS_LOG2);
}

static inline bool valid_stride(int64_t stride, int64_t extent) {
  return stride >= 0 && (double)stride * (double)extent <= (double)(1LL << MOST_ELEMENTS_LOG2);
}

// Readies the call's family on the current context's device. If that fails, the
// call's status says why.
bool autotune__begin(struct call *call);

// Offers a call to a kernel whose guard admits its shape, and reports whether
// that settled it.
bool autotune__offer(struct call *call, const struct kernel *kernel);
