"""Uses the exported package with PyTorch on the CPU. Its kernels run on the stand-in driver, on copies of the tensors."""

import ctypes
import unittest
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_void_p

import autotune_ops
import torch
import torch.nn.functional as F
from autotune_ops import driver, op
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode

ops = torch.ops.autotune
on_a_card = op.run


def allocate(size: int) -> int:
    address = c_void_p()
    driver.check(driver.cuda().cuMemAlloc_v2(byref(address), c_size_t(size + 32)))
    return address.value or 0


def on_the_stand_in(family: driver.Family, n: driver.Values, tensors: list[Tensor], scalars: Sequence[float]) -> None:
    cuda, addresses = driver.cuda(), []
    context = driver.open_device(0).context
    cuda.cuCtxPushCurrent_v2(context)
    for x in tensors:
        storage = x.untyped_storage()
        start = allocate(storage.nbytes())
        driver.check(cuda.cuMemcpyHtoD_v2(c_void_p(start), c_void_p(storage.data_ptr()), c_size_t(storage.nbytes())))
        addresses.append(start + x.storage_offset() * x.element_size())
    launch = driver.choose(family, 0, n, tuple(address & 15 for address in addresses))
    workspace = allocate(launch.workspace_bytes)
    cuda.cuCtxPopCurrent_v2(byref(c_void_p()))
    launch(addresses, scalars, workspace, 0)
    cuda.cuCtxPushCurrent_v2(context)
    driver.check(cuda.cuStreamSynchronize(None))
    for x, address in zip(tensors, addresses, strict=True):
        if x.is_contiguous():
            driver.check(cuda.cuMemcpyDtoH_v2(c_void_p(x.data_ptr()), c_void_p(address), c_size_t(x.nbytes)))
    cuda.cuCtxPopCurrent_v2(byref(c_void_p()))


op.run = on_the_stand_in
real_library = driver.library
driver.library = lambda name, _: real_library(name, True)  # type: ignore[assignment]  # the stand-in runs PTX


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16, grad: bool = False) -> Tensor:
    return torch.randn(shape, dtype=dtype, requires_grad=grad)


def reference(x: Tensor, w: Tensor, eps: float = 1e-6) -> Tensor:
    return F.rms_norm(x.float(), w.shape, w.float(), eps).to(x.dtype)


class Package(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(1)

    def test_registration(self) -> None:
        self.assertEqual(autotune_ops.TIMING, "simulated")
        self.assertEqual(
            [(a.name, a.default_value) for a in ops.rms.default._schema.arguments], [("x", None), ("w", None), ("eps", 1e-6)]
        )
        self.assertEqual([a.name for a in ops.odd_name.default._schema.arguments], ["in_", "eps_", "eps", "limit"])
        self.assertEqual(ctypes.sizeof(driver.LaunchConfig), 56)

    def test_shape_functions(self) -> None:
        with FakeTensorMode():
            x, w = torch.empty(2, 3, 40, dtype=torch.float64, device="cuda"), torch.empty(40, dtype=torch.float64, device="cuda")
            self.assertEqual(
                [(y.shape, y.device.type) for y in ops.layer_norm_f64_kr(x, w, w)], [(s, "cuda") for s in [(2, 3, 40), (2, 3), (2, 3)]]
            )
        self.assertEqual(ops.sum_f32_rk(torch.empty(5, 7, device="meta")).shape, (7,))

    def test_bad_input_is_named(self) -> None:
        for words, arguments in {
            "w must have the shape": (normal(8, 256), normal(255)),
            "w must be torch.bfloat16": (normal(8, 256), normal(256).float()),
            "x must have 2 axes": (normal(256), normal(256)),
        }.items():
            self.assertRaisesRegex(ValueError, words, ops.rms, *arguments)
        self.assertRaisesRegex(ValueError, "x must have 2 axes", ops.sum_f32_rk, torch.ones(2, 3, 4))
        self.assertRaisesRegex(ValueError, "no value", ops.max_f32_kr, torch.ones(2, 0))
        self.assertRaisesRegex(NotImplementedError, "CUDA tensors", on_a_card, op.OPS["rms"].family, (), [normal(1)], [])

    def test_results_on_every_layout(self) -> None:
        tuned = [normal(8, 256), normal(1, 512), normal(2, 1024), normal(2, 4096), normal(2, 3, 32768)]
        for x in [
            *tuned,
            normal(5, 77),
            normal(0, 8),
            normal(256, 8).T,
            normal(8 * 256 + 1)[1:].view(8, 256),
            normal(1, 64).expand(3, 64),
        ]:
            w = normal(x.shape[-1])
            torch.testing.assert_close(ops.rms(x, w), reference(x, w))
        torch.testing.assert_close(ops.rms(x, w, eps=0.5), reference(x, w, 0.5))
        for x in [torch.randn(2000, 16), torch.randn(0, 16)]:
            torch.testing.assert_close(ops.sum_f32_rk(x), x.sum(0), atol=1e-3, rtol=1e-5)
        whole = torch.randn(2, 5, 80)
        for x in [whole[:, :3, :64], whole[:, 1:, 3:], whole.transpose(1, 2), whole[:1].expand(2, 5, 80)]:
            torch.testing.assert_close(ops.sliced(x), x.softmax(-1))
        x, w = normal(4, 40, dtype=torch.float64), normal(40, dtype=torch.float64)
        torch.testing.assert_close(ops.layer_norm_f64_kr(x, w, w)[0], F.layer_norm(x, [40], w, w, 0.25))

    def test_gradients_eagerly_and_compiled(self) -> None:
        def loss(x: Tensor, w: Tensor) -> Tensor:
            return ops.rms(x * 2, w, 0.5).float().square().sum()

        for function in [loss, torch.compile(loss, fullgraph=True, dynamic=True, backend="aot_eager")]:
            for shape in [(4, 10, 256), (3, 2, 72)]:
                x, w = normal(*shape, grad=True), normal(shape[-1], grad=True)
                wanted = torch.autograd.grad(reference(x * 2, w, 0.5).float().square().sum(), (x, w))
                torch.testing.assert_close(torch.autograd.grad(function(x, w), (x, w)), wanted, atol=0.02, rtol=0.02)

    def test_statistics_bind_by_name(self) -> None:
        x, w, b = (normal(*shape, dtype=torch.float64, grad=True) for shape in [(2, 5), (5,), (5,)])
        self.assertTrue(torch.autograd.gradcheck(lambda *inputs: ops.layer_norm_f64_kr(*inputs)[0], (x, w, b), fast_mode=True))
        self.assertFalse(ops.layer_norm_f64_kr(x, w, b)[1].requires_grad)

    def test_backward_raises_where_it_was_not_tuned(self) -> None:
        y = ops.max_f32_kr(torch.randn(4, 64, requires_grad=True))
        self.assertRaisesRegex(RuntimeError, "has no backward", y.sum().backward)

    def test_pytorchs_own_checks(self) -> None:
        torch.library.opcheck(ops.rms.default, (normal(8, 256, grad=True), normal(256, grad=True)))
        torch.library.opcheck(ops.sum_f32_rk.default, (torch.randn(9, 16),))


if __name__ == "__main__":
    unittest.main()
