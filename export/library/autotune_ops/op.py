"""Makes a PyTorch op of a family of kernels: its schema, its shapes, its launch and its gradients."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .driver import Family, Values, choose

LIBRARY = torch.library.Library("autotune", "FRAGMENT")
OPS: dict[str, "Op"] = {}

Shape = Sequence[int]
Results: TypeAlias = Tensor | tuple[Tensor, ...]


class Operand(NamedTuple):
    name: str
    dtype: torch.dtype
    axes: Sequence[int]  # that it spans
    strided: bool = False


class Scalar(NamedTuple):
    name: str
    default: float | None


class Layout(NamedTuple):
    extents: Values  # of the family
    inputs: list[Shape]  # as the kernel sees them
    outputs: list[Shape]  # as the caller does


def run(family: Family, n: Values, tensors: list[Tensor], scalars: Sequence[float]) -> None:
    """Launches on the current stream of the tensors' device."""
    if not tensors[0].is_cuda:
        raise NotImplementedError(f"autotune's ops run on CUDA tensors, not on {tensors[0].device}")
    ordinal, addresses = tensors[0].get_device(), [tensor.data_ptr() for tensor in tensors]
    launch = choose(family, ordinal, n, tuple([address & 15 for address in addresses]))
    # The allocator keeps freed memory for the same stream, so the workspace may go at once.
    workspace = tensors[0].new_empty(launch.workspace_bytes, dtype=torch.uint8) if launch.workspace_bytes else None
    launch(addresses, scalars, 0 if workspace is None else workspace.data_ptr(), torch._C._cuda_getCurrentRawStream(ordinal))


def without_units(shape: Shape) -> list[int]:
    return [extent for extent in shape if extent != 1]


def by_name(operands: Sequence[Operand], tensors: Tensor | Sequence[Tensor]) -> dict[str, Tensor]:
    return dict(zip((operand.name for operand in operands), [tensors] if isinstance(tensors, Tensor) else tensors, strict=False))


@dataclass(eq=False)
class Op:
    name: str
    schema: str
    family: Family
    fold: Sequence[Sequence[int]]  # for each of the family's axes, those of the op that it merges
    batched: bool  # whether the outermost axis may be several
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    scalars: Sequence[Scalar]
    backward: str | None

    def __post_init__(self) -> None:
        OPS[self.name] = self
        self.cached_layout = functools.lru_cache(maxsize=1 << 12)(self.layout)
        LIBRARY.define(self.name + self.schema, tags=[torch.Tag.pt2_compliant_tag])
        LIBRARY.impl(self.name, self.call, "CompositeExplicitAutograd")
        qualified = f"autotune::{self.name}"
        torch.library.register_fake(qualified, self.fake, lib=LIBRARY)
        torch.library.register_autograd(qualified, self.differentiate, setup_context=self.save, lib=LIBRARY)

    def layout(self, *given: tuple[Shape, torch.dtype, torch.device]) -> Layout:
        """Finds each axis's extent from the widest input that has it, and holds the others to that."""
        sizes: dict[int, Shape] = {}
        for operand, (shape, dtype, device) in sorted(zip(self.inputs, given, strict=True), key=lambda pair: -len(pair[0].axes)):
            if dtype != operand.dtype or device != given[0][2]:
                raise ValueError(f"{self.name}: {operand.name} must be {operand.dtype} on {given[0][2]}, not {dtype} on {device}")
            if all(axis in sizes for axis in operand.axes):
                wanted = [size for axis in operand.axes for size in sizes[axis]]
                if list(shape) != wanted and without_units(shape) not in (without_units(wanted), [math.prod(wanted)]):
                    raise ValueError(f"{self.name}: {operand.name} must have the shape {wanted}, not {list(shape)}")
                continue
            extra = len(shape) - len(operand.axes)
            if extra < 0 or extra > 0 and not (self.batched and operand.axes[0] == 0):
                raise ValueError(f"{self.name}: {operand.name} must have {len(operand.axes)} axes, not the shape {list(shape)}")
            for i, axis in enumerate(operand.axes):
                found = list(shape[i + extra if i else 0 : i + extra + 1])
                if sizes.setdefault(axis, found) != found:
                    raise ValueError(f"{self.name}: {operand.name} has {found} along axis {axis}, and another input {sizes[axis]}")
        extents = {axis: math.prod(parts) for axis, parts in sizes.items()}
        return Layout(
            tuple(math.prod(extents[axis] for axis in axes) for axes in self.fold),
            [[extents[axis] for axis in operand.axes] for operand in self.inputs],
            [[size for axis in operand.axes for size in sizes[axis]] for operand in self.outputs],
        )

    def allocate(self, layout: Layout, like: Tensor) -> list[Tensor]:
        return [like.new_empty(shape, dtype=operand.dtype) for operand, shape in zip(self.outputs, layout.outputs, strict=True)]

    def fake(self, *arguments: Tensor) -> Results:
        layout = self.layout(*[(x.shape, x.dtype, x.device) for x in arguments[: len(self.inputs)]])
        outputs = self.allocate(layout, arguments[0])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def call(self, *arguments: Any) -> Results:  # noqa: ANN401 (tensors, then floats)
        count = len(self.inputs)
        layout = self.cached_layout(*[(x.shape, x.dtype, x.device) for x in arguments[:count]])
        n, tensors = layout.extents, []
        for operand, shape, x in zip(self.inputs, layout.inputs, arguments, strict=False):
            if operand.strided:
                x = x.reshape(shape)
                x = x if x.stride(-1) == 1 else x.contiguous()
                n += x.stride()
            else:
                x = x.contiguous()
            tensors.append(x)
        outputs = self.allocate(layout, arguments[0])
        if any(0 not in shape for shape in layout.outputs):
            # The dispatcher leaves out the last arguments, where they have their defaults.
            scalars = [*arguments[count:], *[scalar.default for scalar in self.scalars[len(arguments) - count :]]]
            run(self.family, n, tensors + outputs, scalars)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def save(self, ctx: Any, inputs: Sequence[Any], output: Results) -> None:  # noqa: ANN401 (PyTorch's own)
        if self.backward is None:
            return
        needed, outputs = [operand.name for operand in OPS[self.backward].inputs], by_name(self.outputs, output)
        tensors = outputs | by_name(self.inputs, inputs)
        ctx.saved_names = [name for name in needed if name in tensors]
        ctx.save_for_backward(*(tensors[name] for name in ctx.saved_names))
        ctx.scalars = dict(zip((scalar.name for scalar in self.scalars), inputs[len(self.inputs) :], strict=True))
        ctx.shapes = [x.shape for x in inputs[: len(self.inputs)]]
        # As in PyTorch's own norms, an output whose gradient the backward op does not take has none.
        ctx.mark_non_differentiable(*(y for name, y in outputs.items() if "d" + name not in needed))

    def differentiate(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401 (PyTorch's own)
        if self.backward is None:
            raise RuntimeError(f"autotune.{self.name} has no backward: tune its _bwd op with the same type and axes, and export again")
        backward = OPS[self.backward]
        tensors = {"d" + name: gradient for name, gradient in by_name(self.outputs, gradients).items()}
        tensors.update(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        results = getattr(torch.ops.autotune, backward.name)(
            *(tensors[operand.name] for operand in backward.inputs),
            *(ctx.scalars.get(scalar.name, scalar.default) for scalar in backward.scalars),
        )
        found, wanted = by_name(backward.outputs, results), []
        for operand, shape, needed in zip(self.inputs, ctx.shapes, ctx.needs_input_grad, strict=False):
            if needed and "d" + operand.name not in found:
                raise RuntimeError(f"autotune.{backward.name} gives no gradient for {operand.name}")
            wanted.append(found["d" + operand.name].reshape(shape) if needed else None)
        return (*wanted, *[None] * (len(ctx.needs_input_grad) - len(wanted)))
