//go:build cuda

package main

// The calls of the driver that gorgonia.org/cu lacks.

/*
#include <cuda.h>

static CUresult launch(CUfunction function, const unsigned *size, unsigned shared, int cooperative,
                       CUstream stream, unsigned long long *values, int count) {
	void *arguments[count + 1];
	for (int i = 0; i < count; i++) arguments[i] = &values[i];
	CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
	CUlaunchConfig config = {
		.gridDimX = size[0], .gridDimY = size[1], .gridDimZ = size[2],
		.blockDimX = size[3], .blockDimY = size[4], .blockDimZ = size[5],
		.sharedMemBytes = shared, .hStream = stream, .attrs = &attribute, .numAttrs = cooperative,
	};
	return cuLaunchKernelEx(&config, function, arguments, NULL);
}
*/
import "C"

import (
	"fmt"
	"reflect"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/autotune-dev/autotune/measure/wire"
)

const maxBlocksPerMultiprocessor cu.DeviceAttribute = C.CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR

// result is a CUresult that is not success.
type result C.CUresult

func (r result) Error() string {
	var name *C.char
	if C.cuGetErrorName(C.CUresult(r), &name) != C.CUDA_SUCCESS {
		return fmt.Sprintf("CUDA error %d", r)
	}
	return C.GoString(name)
}

func check(r C.CUresult) error {
	if r == C.CUDA_SUCCESS {
		return nil
	}
	return result(r)
}

// wireError keeps the code of a driver's error, be it ours or cu's, whose type
// for it is a private integer.
func wireError(err error) *wire.Error {
	if err == nil {
		return nil
	}
	if v := reflect.ValueOf(err); v.CanConvert(reflect.TypeFor[result]()) {
		code, _ := reflect.TypeAssert[result](v.Convert(reflect.TypeFor[result]()))
		return &wire.Error{Code: wire.Code(code), Message: code.Error()}
	}
	return &wire.Error{Message: err.Error()}
}

// launchKernel passes each argument in the low end of 8 bytes. cu wraps each of
// the driver's handles in a struct of that one field.
func launchKernel(function cu.Function, l *wire.Stage, stream cu.Stream, args []uint64) error {
	var size [6]C.uint
	for i := range 3 {
		size[i], size[3+i] = C.uint(l.Grid[i]), C.uint(l.Block[i])
	}
	var cooperative C.int
	if l.Cooperative {
		cooperative = 1
	}
	return check(C.launch(*(*C.CUfunction)(unsafe.Pointer(&function)), &size[0], C.uint(l.SharedBytes), cooperative,
		*(*C.CUstream)(unsafe.Pointer(&stream)), (*C.ulonglong)(unsafe.SliceData(args)), C.int(len(args))))
}

// optIn allows a function what a stage needs beyond the default limits.
func optIn(function cu.Function, s *wire.Stage) (err error) {
	handle := *(*C.CUfunction)(unsafe.Pointer(&function))
	if s.SharedBytes > 0 {
		err = check(C.cuFuncSetAttribute(handle, C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(s.SharedBytes)))
	}
	if err == nil && s.LargeCluster {
		err = check(C.cuFuncSetAttribute(handle, C.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1))
	}
	return err
}

// mappedWord allocates a word of host memory that the card can read.
func mappedWord() (*uint32, cu.DevicePtr, error) {
	var host unsafe.Pointer
	var device C.CUdeviceptr
	err := check(C.cuMemHostAlloc(&host, 4, C.CU_MEMHOSTALLOC_DEVICEMAP))
	if err == nil {
		*(*uint32)(host) = 0
		err = check(C.cuMemHostGetDevicePointer(&device, host, 0))
	}
	return (*uint32)(host), cu.DevicePtr(device), err
}

// waitAtLeast has a stream wait until a word has reached a value.
const waitAtLeast = C.CU_STREAM_WAIT_VALUE_GEQ
