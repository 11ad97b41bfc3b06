"""Loads and launches kernels through the CUDA driver. It knows addresses, not tensors."""

import ctypes
import functools
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LINE = 128
PORTABLE_CLUSTER = 8

# From cuda.h.
MULTIPROCESSOR_COUNT, CAPABILITY_MAJOR, CAPABILITY_MINOR, SHARED_PER_MULTIPROCESSOR = 16, 75, 76, 81
MAX_DYNAMIC_SHARED_SIZE_BYTES, NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 8, 14
COOPERATIVE_ATTRIBUTE = struct.pack("=i4xi60x", 2, 1)

Values = tuple[int, ...]


class Card(NamedTuple):
    """The limits that cooperative launches, clusters and large tiles count on."""

    arch: int
    sms: int
    shared_per_sm: int


class Region(NamedTuple):
    """A part of the workspace."""

    size: int
    zeroed: bool


class Stage(NamedTuple):
    """One launch."""

    entry: str
    grid: tuple[int, int]
    block: tuple[int, int, int]
    cluster: int = 1  # blocks, as the entry point itself declares
    shared: int = 0  # dynamic bytes
    cooperative: bool = False

    @property
    def demanding(self) -> bool:
        """Whether a smaller card, or one of another generation, might refuse it."""
        return self.cooperative or self.shared > 0 or self.cluster > 1


class Kernel(NamedTuple):
    """A kernel at one shape. Its parameters are the tensors, the regions, the scalars, and then the values."""

    alignments: Sequence[int]  # 0 for a tensor that it does not touch
    regions: Sequence[Region]
    values: Sequence[int]
    stages: Sequence[Stage]


@dataclass(frozen=True, eq=False)
class Family:
    """The kernels of one fusion."""

    name: str
    tuned: Card
    scalars: str  # a struct code for each
    # Given the extents and then the strides, it yields the kernels to try, or None for one whose guard refuses them.
    dispatch: Callable[[Values], Iterator[Kernel | None]]


class LaunchConfig(ctypes.Structure):
    _fields_ = [
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.c_char_p),
        ("attribute_count", c_uint),
    ]


@functools.cache
def cuda() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def check(status: int) -> None:
    if status:
        name = ctypes.c_char_p()
        cuda().cuGetErrorName(status, byref(name))
        raise RuntimeError(f"the CUDA driver gave {(name.value or b'an error').decode()} ({status})")


@functools.cache
def library(name: str, as_ptx: bool) -> c_void_p:
    path, handle = Path(__file__).with_name(name), c_void_p()
    cubin = b"" if as_ptx else path.with_suffix(".cubin").read_bytes()  # empty if the card was newer than NVRTC
    check(cuda().cuLibraryLoadData(byref(handle), cubin or path.with_suffix(".ptx").read_bytes(), None, None, 0, None, None, 0))
    return handle


class Device:
    """A card, with the primary context that PyTorch uses."""

    def __init__(self, ordinal: int) -> None:
        self.handle, self.context = c_int(), c_void_p()
        check(cuda().cuInit(0))
        check(cuda().cuDeviceGet(byref(self.handle), ordinal))
        check(cuda().cuDevicePrimaryCtxRetain(byref(self.context), self.handle))
        self.arch = 10 * self.attribute(CAPABILITY_MAJOR) + self.attribute(CAPABILITY_MINOR)
        self.sms, self.shared_per_sm = self.attribute(MULTIPROCESSOR_COUNT), self.attribute(SHARED_PER_MULTIPROCESSOR)

    def attribute(self, which: int) -> int:
        value = c_int()
        check(cuda().cuDeviceGetAttribute(byref(value), which, self.handle))
        return value.value

    def is_like(self, tuned: Card) -> bool:
        return self.arch == tuned.arch and self.sms >= tuned.sms and self.shared_per_sm >= tuned.shared_per_sm

    def load(self, family: Family, stage: Stage) -> c_void_p:
        if self.arch < family.tuned.arch:
            raise RuntimeError(f"these kernels need compute capability {family.tuned.arch / 10}, and the card has {self.arch / 10}")
        kernel = c_void_p()
        check(cuda().cuLibraryGetKernel(byref(kernel), library(family.name, self.arch != family.tuned.arch), stage.entry.encode()))
        if stage.shared:
            check(cuda().cuKernelSetAttribute(MAX_DYNAMIC_SHARED_SIZE_BYTES, stage.shared, kernel, self.handle))
        if stage.cluster > PORTABLE_CLUSTER:
            check(cuda().cuKernelSetAttribute(NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, kernel, self.handle))
        return kernel


open_device = functools.cache(Device)


def whole_lines(size: int) -> int:
    return -(-size // LINE) * LINE


class Launch:
    """All of a launch that does not change from call to call."""

    def __init__(self, device: Device, family: Family, kernel: Kernel) -> None:
        self.context = device.context
        self.stages = [
            (LaunchConfig((*s.grid, 1), s.block, s.shared, None, COOPERATIVE_ATTRIBUTE, s.cooperative), device.load(family, s))
            for s in kernel.stages
        ]

        # The zeroed regions come first, so that one fill clears them.
        self.offsets, self.workspace_bytes = [0] * len(kernel.regions), 0
        for i, region in sorted(enumerate(kernel.regions), key=lambda item: not item[1].zeroed):
            self.offsets[i] = self.workspace_bytes
            self.workspace_bytes += whole_lines(region.size)
        self.zero_bytes = sum(whole_lines(region.size) for region in kernel.regions if region.zeroed)

        # Each parameter has a word. Hosts are little-endian, so that also serves one of 32 bits.
        addresses = len(kernel.alignments) + len(kernel.regions)
        self.pack = struct.Struct("Q" * addresses + family.scalars.replace("f", "f4x")).pack_into
        words = [0] * (addresses + len(family.scalars)) + list(kernel.values)
        self.words = (ctypes.c_int64 * len(words))(*words)
        self.parameters = (c_void_p * len(words))(*(ctypes.addressof(self.words) + 8 * i for i in range(len(words))))
        self.lock = threading.Lock()

    def __call__(self, tensors: Sequence[int], scalars: Sequence[float], workspace: int, stream: int) -> None:
        driver = cuda()
        check(driver.cuCtxPushCurrent_v2(self.context))  # the thread may have another device's context, or none
        try:
            if self.zero_bytes:
                check(driver.cuMemsetD8Async(c_void_p(workspace), 0, c_size_t(self.zero_bytes), c_void_p(stream)))
            with self.lock:
                self.pack(self.words, 0, *tensors, *[workspace + offset for offset in self.offsets], *scalars)
                for config, kernel in self.stages:
                    config.stream = stream
                    check(driver.cuLaunchKernelEx(byref(config), kernel, self.parameters, None))
        finally:
            driver.cuCtxPopCurrent_v2(byref(c_void_p()))


@functools.lru_cache(maxsize=1 << 14)
def choose(family: Family, ordinal: int, n: Values, misalignments: Values) -> Launch:
    """Takes the first kernel that admits the extents and strides n, and tensors so far past a multiple of 16 bytes."""
    device = open_device(ordinal)
    for kernel in family.dispatch(n):
        if kernel is None or any(needed and past % needed for needed, past in zip(kernel.alignments, misalignments, strict=True)):
            continue
        if device.is_like(family.tuned) or not any(stage.demanding for stage in kernel.stages):
            return Launch(device, family, kernel)
    raise ValueError(f"{family.name} has no value, or no kernel, at the extents {n}")
