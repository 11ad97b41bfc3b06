"""Calls autotune's kernels, and CUB's, on PyTorch's tensors."""

import ctypes
import functools
import json
import struct
import subprocess
from ctypes import byref, c_int, c_longlong, c_size_t, c_void_p
from pathlib import Path

import torch
from torch import Tensor
from torch_ops import DTYPES, Function, Problem

KIT = Path(__file__).resolve().parent


@functools.cache
def library(path: str) -> ctypes.CDLL:
    return ctypes.CDLL(path)


def driver(name: str, *arguments: object) -> None:
    if status := getattr(library("libcuda.so.1"), name)(*arguments):
        raise RuntimeError(f"{name} gave error {status}")


@functools.cache
def stand_in_stream() -> c_void_p:
    """In a rehearsal PyTorch has made no context."""
    context, stream = c_void_p(), c_void_p()
    driver("cuInit", 0)
    driver("cuDevicePrimaryCtxRetain", byref(context), 0)
    driver("cuCtxSetCurrent", context)
    driver("cuStreamCreate", byref(stream), 0)
    return stream


def stream_of(x: Tensor) -> c_void_p:
    return c_void_p(torch.cuda.current_stream().cuda_stream) if x.is_cuda else stand_in_stream()


def address(x: Tensor) -> int:
    """Where the card has a tensor. In a rehearsal, that is a copy."""
    if x.is_cuda:
        return int(x.data_ptr())
    copy = c_void_p()
    driver("cuMemAlloc_v2", byref(copy), c_size_t(x.nbytes))
    driver("cuMemcpyHtoD_v2", copy, c_void_p(x.data_ptr()), c_size_t(x.nbytes))
    return copy.value or 0


def entry_point(module: c_void_p, stage: dict[str, int | str]) -> c_void_p:
    max_dynamic_shared, non_portable_cluster = 8, 14  # CUfunction_attribute
    kernel = c_void_p()
    driver("cuModuleGetFunction", byref(kernel), module, str(stage["kernel"]).encode())
    driver("cuFuncSetAttribute", kernel, max_dynamic_shared, stage["dynamic_shared_bytes"])
    if int(stage["cluster_size"]) > 8:
        driver("cuFuncSetAttribute", kernel, non_portable_cluster, 1)
    return kernel


def ours(problem: Problem, database: str, x: Tensor) -> Function:
    cubin = KIT / "work" / "kernel.cubin"
    command = [str(KIT / "autotune"), "lower", f"--db={database}", "--emit=cubin", f"--out={cubin}", "--json"]
    launch = json.loads(subprocess.run([*command, *problem.flags()], check=True, capture_output=True).stdout)
    module, stages = c_void_p(), [launch, *launch.get("then", [])]
    stream_of(x)
    if x.is_cuda:
        driver("cuModuleLoadData", byref(module), cubin.read_bytes())
    else:  # the stand-in knows only the cubins that are in autotune's cache
        ptx = subprocess.run([*command[:3], "--emit=ptx", *problem.flags()], check=True, capture_output=True).stdout
        driver("cuModuleLoadData", byref(module), ptx)
    kernels = [entry_point(module, stage) for stage in stages]
    scratch = torch.empty(launch["workspace_bytes"] + 1, dtype=torch.uint8, device=x.device)
    cooperative = ctypes.create_string_buffer(struct.pack("i4xi", 2, 1), 72)  # a CUlaunchAttribute

    def call(*inputs: Tensor) -> Tensor:
        stream, workspace = stream_of(x), address(scratch)
        outputs = [
            torch.empty(b["elements"], dtype=DTYPES[b["dtype"]], device=x.device) for b in launch["buffers"] if b["role"] == "output"
        ]
        inputs = inputs[: sum(b["role"] == "input" for b in launch["buffers"])]
        values = [address(tensor) for tensor in (*inputs, *outputs)]
        values += [workspace + b["offset"] for b in launch["buffers"][len(values) :]] + launch["values"]
        words = (ctypes.c_uint64 * len(values))(*values)
        pointers = (c_void_p * len(values))(*(ctypes.addressof(words) + 8 * i for i in range(len(values))))
        if launch["zero_bytes"]:
            driver("cuMemsetD8Async", c_void_p(workspace), 0, c_size_t(launch["zero_bytes"]), stream)
        for stage, kernel in zip(stages, kernels, strict=True):
            sizes = [*stage["grid"], *stage["block"], stage["dynamic_shared_bytes"]]
            config = struct.pack("7IPPI4x", *sizes, stream.value or 0, ctypes.addressof(cooperative), stage["cooperative"])
            driver("cuLaunchKernelEx", config, kernel, pointers, None)
        if not x.is_cuda:
            driver("cuMemcpyDtoH_v2", c_void_p(outputs[0].data_ptr()), c_void_p(values[len(inputs)]), c_size_t(outputs[0].nbytes))
        return outputs[0]

    return call


def cub(problem: Problem, x: Tensor) -> Function | None:
    """None where CUB does not apply: it reduces only runs of memory."""
    ops = ["sum", "sum_squares", "max", "abs_max"]
    if problem.op not in ops or max(problem.kept, default=-1) > min(problem.axes):
        return None
    entry, rows, size = library(str(KIT / "work" / "cub.so")).cub_reduce, x.numel() // problem.length, c_size_t()
    if not x.is_cuda:
        return None  # CUDA's runtime cannot run on the stand-in

    def call(x: Tensor, workspace: Tensor | None) -> Tensor:
        y = torch.empty(rows, dtype=torch.float32, device=x.device)
        kinds = c_int(ops.index(problem.op)), c_int(list(DTYPES).index(problem.dtype))
        room = c_void_p(None if workspace is None else address(workspace))
        tensors = c_void_p(address(x)), c_void_p(address(y))
        if status := entry(*kinds, room, byref(size), *tensors, c_longlong(rows), c_longlong(problem.length), stream_of(x)):
            raise RuntimeError(f"CUB gave error {status}")
        return y

    call(x, None)
    return functools.partial(call, workspace=torch.empty(size.value + 1, dtype=torch.uint8, device=x.device))
