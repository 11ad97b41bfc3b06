"""The built-in ops as a PyTorch user would write them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

type Result = Tensor | tuple[Tensor, ...]
Function = Callable[..., Result]
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "i64": torch.int64}


def first(result: Result) -> Tensor:
    return result if isinstance(result, Tensor) else result[0]


def rms_norm_bwd(x: Tensor, w: Tensor, dy: Tensor, rstd: Tensor) -> Result:
    """Unlike autotune's op, it is given the forward pass's rstd."""
    if x.is_cuda and not torch.compiler.is_compiling():
        return tuple(torch.ops.aten._fused_rms_norm_backward(dy, x, w.shape, rstd, w, [True, True]))
    normal, pulled = x * rstd, dy.float() * w
    dx = (pulled - normal * (pulled * normal).mean(-1, keepdim=True)) * rstd
    return dx.to(x.dtype), (dy * normal).flatten(0, -2).sum(0).to(x.dtype)


def layer_norm_bwd(x: Tensor, w: Tensor, dy: Tensor, mean: Tensor, rstd: Tensor) -> Result:
    if not x.is_cuda:  # there, statistics in f32 need weights in f32
        w = w.float()
    return tuple(torch.ops.aten.native_layer_norm_backward(dy, x, w.shape, mean, rstd, w, w, [True, True, True]))


@dataclass(frozen=True)
class Problem:
    op: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @classmethod
    def of(cls, row: dict[str, str]) -> "Problem":
        return cls(row["op"], row["dtype"], tuple(map(int, row["shape"].split("x"))), tuple(map(int, row["axes"].split("+"))))

    def flags(self) -> list[str]:
        shape, axes = "x".join(map(str, self.shape)), "+".join(map(str, self.axes))
        return [f"--op={self.op}", f"--dtype={self.dtype}", f"--shape={shape}", f"--axes={axes}"]

    def __str__(self) -> str:
        return " ".join(flag.partition("=")[2] for flag in self.flags())

    @property
    def kept(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.axes]

    @property
    def length(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    def inputs(self, device: str) -> list[Tensor]:
        """Random inputs, in the order and the layout that autotune's kernel takes."""

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, device=device, dtype=DTYPES[self.dtype])

        x = normal(*self.shape)
        if self.op == "cross_entropy":
            return [x, torch.randint(self.length, self.shape[:-1], device=device)]
        if self.op == "rms_norm_bwd":
            return [x, normal(self.length), normal(*self.shape), (x.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt()]
        if self.op == "layer_norm_bwd":
            variance, mean = torch.var_mean(x.float(), -1, correction=0, keepdim=True)
            return [x, normal(self.length), normal(*self.shape), mean, (variance + 1e-5).rsqrt()]
        channels = self.length
        if self.op == "batch_norm":
            channels = x.numel() // self.length
        elif self.op == "group_norm":
            channels = self.shape[self.kept[-1]] * self.shape[self.kept[-1] + 1]
        weights = {"rms_norm": 1, "layer_norm": 2, "batch_norm": 2, "group_norm": 2}.get(self.op, 0)
        return [x, *(normal(channels) for _ in range(weights))]

    def function(self) -> Function:
        """Gives the op's first output, or all of a backward op's."""
        axes, channel = self.axes, (self.kept or [0])[-1]

        def batch_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
            return F.batch_norm(x.movedim(channel, 1), None, None, w, b, training=True).movedim(1, channel)

        def group_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
            y = F.group_norm(x.flatten(channel, channel + 1).movedim(channel, 1), x.shape[channel], w, b)
            return y.movedim(1, channel).unflatten(channel, (x.shape[channel], -1))

        functions: dict[str, Function] = {
            "sum": lambda x: x.sum(axes),
            "mean": lambda x: x.mean(axes),
            "max": lambda x: x.amax(axes),
            "abs_max": lambda x: torch.linalg.vector_norm(x, math.inf, axes),
            "sum_squares": lambda x: x.square().sum(axes),
            "var": lambda x: x.var(axes),
            "argmax": lambda x: x.argmax(axes[0]),
            "logsumexp": lambda x: x.logsumexp(axes),
            "softmax": lambda x: x.softmax(axes[0]),
            "log_softmax": lambda x: x.log_softmax(axes[0]),
            "rms_norm": lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
            "layer_norm": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
            "cross_entropy": lambda x, target: F.cross_entropy(x, target, reduction="none"),
            "rms_norm_bwd": rms_norm_bwd,
            "layer_norm_bwd": layer_norm_bwd,
            "batch_norm": batch_norm,
            "group_norm": group_norm,
        }
        return functions[self.op]
