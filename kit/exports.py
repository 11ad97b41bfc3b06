#!/usr/bin/env python3
"""Builds the C library and the PyTorch package from a database, and holds both to PyTorch's results.

exports.py DEVICE DATABASE

DEVICE is cuda, or cpu for a rehearsal, which builds both but checks only their shapes.
"""

import ctypes
import dataclasses
import functools
import importlib
import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BEGAN = time.monotonic()

import torch  # noqa: E402 (its import is part of the time)
from torch import Tensor  # noqa: E402
from torch_ops import DTYPES, Problem  # noqa: E402

AUTOTUNE = str(Path(__file__).resolve().with_name("autotune"))
CHECKS_END = 40  # seconds, which leaves time for torch.compile
TOLERANCES = {torch.float32: 1e-3, torch.float16: 4e-3, torch.bfloat16: 2e-2}

Call = Callable[[Sequence[Tensor]], list[Tensor]]

# The program's own cuLaunchKernelEx and cuMemsetD8Async take the driver's place, so all that is timed is the dispatch.
DISPATCH = """
#include <autotune.h>
#include <stdio.h>
#include <time.h>
CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction f, void **p, void **e) { return CUDA_SUCCESS; }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream s) { return CUDA_SUCCESS; }
int main(void) {
  CUcontext context;
  void *p = (void *)0x10000;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || CALL) return 1;
  clock_t start = clock();
  for (int i = 0; i < CALLS; i++) if (CALL) return 1;
  printf("%.0f", (double)(clock() - start) / CLOCKS_PER_SEC / CALLS * 1e9);
}
"""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def listed(results: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [results] if isinstance(results, Tensor) else list(results)


def is_plain(row: dict[str, str]) -> bool:
    """Whether torch_ops has the problem as it is."""
    try:
        Problem.of(row).function()
    except KeyError:
        return False
    return row["dtype"] in DTYPES and not any(row.get(part) for part in ("args", "strides", "batch_invariant"))


class Exports:
    """Both exports of a database's problems."""

    def __init__(self, work: Path, database: str) -> None:
        self.work, export = work, [AUTOTUNE, "export", f"--db={database}", "--json"]
        self.problems = [Problem.of(row) for row in json.loads(run(*export))["rows"] if is_plain(row)]
        export.append("--op=" + ",".join({problem.op for problem in self.problems}))
        with ThreadPoolExecutor() as pool:
            package = pool.submit(run, *export, "--format=torch", f"--out={work / 'package'}")
            functions = map(json.loads, run(*export, "--format=cuda", f"--out={work / 'library'}").splitlines())
            run("cmake", "-S", work / "library", "-B", work / "build", "-DBUILD_SHARED_LIBS=ON", "-DCMAKE_SKIP_RPATH=ON")
            run("cmake", "--build", work / "build", "--parallel", "12")
            package.result()
        self.names = {(f["op"], f["dtype"], f["rank"], f["axes"]): f["name"] for f in functions if "strided" not in f["name"]}
        self.library = ctypes.CDLL(str(work / "build" / "libautotune.so"))
        sys.path.insert(0, str(work / "package"))
        importlib.import_module("autotune_ops")

    def name(self, problem: Problem) -> str:
        return str(self.names[problem.op, problem.dtype, len(problem.shape), "+".join(map(str, problem.axes))])

    def scalars(self, problem: Problem) -> list[float]:
        arguments = getattr(torch.ops.autotune, self.name(problem)).default._schema.arguments
        return [argument.default_value for argument in arguments if argument.has_default_value()]

    def operands(self, problem: Problem, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs[:3] if problem.op == "rms_norm_bwd" else inputs  # PyTorch's is also given rstd

    def from_torch(self, problem: Problem, inputs: Sequence[Tensor]) -> list[Tensor]:
        return listed(getattr(torch.ops.autotune, self.name(problem))(*self.operands(problem, inputs)))

    def shapes(self, problem: Problem, inputs: Sequence[Tensor]) -> list[Tensor]:
        return self.from_torch(problem, [torch.empty_like(x, device="meta") for x in inputs])

    def from_c(self, problem: Problem, inputs: Sequence[Tensor]) -> list[Tensor]:
        name, device = "autotune_" + self.name(problem), inputs[0].device
        outputs = [torch.full(y.shape, -77, dtype=y.dtype, device=device) for y in self.shapes(problem, inputs)]
        shape, size_of = (ctypes.c_int64 * len(problem.shape))(*problem.shape), self.library[name + "_workspace"]
        size_of.restype = ctypes.c_size_t
        workspace = torch.full([size_of(shape)], 0xA5, dtype=torch.uint8, device=device)
        status = self.library[name](
            *(ctypes.c_void_p(x.data_ptr()) for x in [*self.operands(problem, inputs), *outputs]),
            *map(ctypes.c_float, self.scalars(problem)),
            shape,
            ctypes.c_void_p(workspace.data_ptr()),
            ctypes.c_size_t(workspace.numel()),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        )
        if status:
            raise RuntimeError(f"{name} gave error {status}")
        return outputs

    def dispatch_nanoseconds(self, problem: Problem, calls: int) -> str:
        inputs = dataclasses.replace(problem, shape=(2,) * len(problem.shape)).inputs("cpu")
        tensors = ["p"] * (len(self.operands(problem, inputs)) + len(self.shapes(problem, inputs)))
        shape = "(const int64_t[]){" + ", ".join(map(str, problem.shape)) + "}"
        arguments = ", ".join([*tensors, *map(str, self.scalars(problem)), shape, "p", "SIZE_MAX", "NULL"])
        project = self.work / "dispatch"
        project.mkdir()
        (project / "main.c").write_text(f"#define CALLS {calls}\n#define CALL autotune_{self.name(problem)}({arguments})\n{DISPATCH}")
        (project / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.20)\nproject(dispatch C)\nset(CUDAToolkit_ROOT $ENV{CUDA_HOME})\n"
            "find_package(CUDAToolkit REQUIRED)\nadd_executable(main main.c)\ntarget_include_directories(main PRIVATE ../library)\n"
            "target_link_libraries(main ${CMAKE_SOURCE_DIR}/../build/libautotune.so CUDA::cuda_driver)\n"
        )
        run("cmake", "-S", project, "-B", project, "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_SKIP_RPATH=ON")
        run("cmake", "--build", project)
        return run("sh", "-c", 'LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" "$1"', self.work / "build", project / "main")


def reference(problem: Problem, inputs: Sequence[Tensor]) -> list[Tensor]:
    return listed(problem.function()(*(x.float() if x.is_floating_point() else x for x in inputs)))


def compare(results: Sequence[Tensor], wanted: Sequence[Tensor], dtype: torch.dtype) -> None:
    """The error may be a share of the element, or of the typical one where terms cancel."""
    for got, want in zip(results, wanted, strict=False):
        want = want.reshape(got.shape)
        if not got.is_floating_point():
            torch.testing.assert_close(got, want)
            continue
        share = TOLERANCES[dtype]
        step = torch.finfo(got.dtype).smallest_normal * torch.finfo(got.dtype).eps
        torch.testing.assert_close(got, want.to(got.dtype), rtol=share, atol=share * want.abs().mean().item() + step)


def shifted(x: Tensor) -> Tensor:
    """A copy that lies one element past an aligned address."""
    return x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)


def in_a_graph(call: Call) -> Call:
    def replay(inputs: Sequence[Tensor]) -> list[Tensor]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(side_stream()):
            side_stream().wait_stream(torch.cuda.default_stream())
            graph.capture_begin()
            try:
                outputs = call(inputs)
            finally:
                graph.capture_end()
        torch.cuda.synchronize()
        graph.replay()
        graph.replay()  # on a used workspace
        torch.cuda.synchronize()
        return [y.clone() for y in outputs]

    return replay


@functools.cache
def side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def smaller(problem: Problem) -> Problem:
    return dataclasses.replace(problem, shape=(min(problem.shape[0], 36) + 1, *problem.shape[1:]))


class Checks:
    def __init__(self, exports: Exports, device: str) -> None:
        self.exports, self.device = exports, device
        self.passed, self.failed = 0, 0

    def attempt(self, title: str, check: Callable[[], object]) -> None:
        try:
            check()
            self.passed += 1
        except Exception:
            self.failed += 1
            print(f"FAILED {title}\n{traceback.format_exc(limit=-3)}", flush=True)

    def both(self, title: str, problem: Problem, unaligned: bool = False, graphs: bool = False) -> None:
        inputs = problem.inputs(self.device)
        wanted = reference(problem, inputs)
        if unaligned:
            inputs = [shifted(x) for x in inputs]
        calls: dict[str, Call] = {
            "C": functools.partial(self.exports.from_c, problem),
            "torch": functools.partial(self.exports.from_torch, problem),
        }
        if graphs:
            calls |= {f"{name} in a graph": in_a_graph(call) for name, call in calls.items()}

        def check(call: Call) -> None:
            compare(call(inputs), wanted, DTYPES[problem.dtype])

        for name, call in calls.items():
            self.attempt(f"{name}, {title}: {problem}", functools.partial(check, call))

    def problem(self, problem: Problem) -> None:
        small = smaller(problem)
        self.both("tuned", problem, graphs=True)
        self.both("another batch", small)
        self.both("unaligned", small, unaligned=True)
        for more in (1, 16):
            self.both("untuned", dataclasses.replace(small, shape=(*small.shape[:-1], small.shape[-1] + more)))

    def shapes(self, problem: Problem) -> None:
        inputs = problem.inputs("cpu")
        for got, want in zip(self.exports.shapes(problem, inputs), reference(problem, inputs), strict=False):
            assert got.numel() == want.numel(), (got.shape, want.shape)

    def compiled(self, problem: Problem) -> None:
        """Through Inductor, with gradients where the backward op was tuned too."""
        inputs, dtype = problem.inputs(self.device), DTYPES[problem.dtype]
        has_backward = any(p.op == problem.op + "_bwd" and p.dtype == problem.dtype for p in self.exports.problems)
        inputs = [x.requires_grad_(has_backward) for x in inputs]
        op = getattr(torch.ops.autotune, self.exports.name(problem))
        got = torch.compile(lambda x, *rest: listed(op(x * 2, *rest))[0], fullgraph=True)(*inputs)
        want = reference(problem, [inputs[0] * 2, *inputs[1:]])[0]
        compare([got], [want], dtype)
        if has_backward:
            dy = torch.randn_like(got)
            compare(torch.autograd.grad(got, inputs, dy), torch.autograd.grad(want, inputs, dy.float()), dtype)
        print(f"torch.compile ran {problem}{' and its backward' if has_backward else ''}")

    def first_call_in_a_graph(self, problem: Problem) -> None:
        """A copy of the library has loaded nothing."""
        work = self.exports.work
        self.exports.library = ctypes.CDLL(str(shutil.copy(work / "build" / "libautotune.so", work / "copy.so")))
        inputs = problem.inputs(self.device)
        compare(in_a_graph(functools.partial(self.exports.from_c, problem))(inputs), reference(problem, inputs), DTYPES[problem.dtype])

    def host_time(self, problem: Problem) -> None:
        inputs, op = problem.inputs(self.device), getattr(torch.ops.autotune, self.exports.name(problem)).default
        for name, function, given in (("ours", op, self.exports.operands(problem, inputs)), ("eager", problem.function(), inputs)):
            best = math.inf
            for _ in range(5):
                torch.cuda.synchronize()
                start = time.perf_counter()
                for _ in range(200):
                    function(*given)
                best = min(best, (time.perf_counter() - start) / 200)
            print(f"a call from Python, {name}: {best * 1e6:.1f} us of the host's time, for {problem}")


def main(device: str, database: str) -> int:
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as work:
        exports = Exports(Path(work), database)
        print(f"built {len(exports.names)} functions after {time.monotonic() - BEGAN:.0f} s", flush=True)
        checks, on_card = Checks(exports, device), device != "cpu"
        sample = min(exports.problems, key=lambda p: (p.op != "rms_norm", p.dtype != "bf16", len(p.shape) != 2))
        time_dispatch = functools.partial(exports.dispatch_nanoseconds, sample, 2_000_000 if on_card else 10)
        checks.attempt(
            "dispatch", lambda: print(f"dispatch: {time_dispatch()} ns a call{'' if on_card else ' (a rehearsal)'}, for {sample}")
        )

        # Each function has a turn before any has a second.
        order = sorted(exports.problems, key=lambda p: [q for q in exports.problems if exports.name(q) == exports.name(p)].index(p))
        for done, problem in enumerate(order):
            if done > 3 and time.monotonic() - BEGAN > CHECKS_END:
                print(f"out of time after {done} of {len(order)} problems")
                break
            checks.attempt(str(problem), functools.partial(checks.problem if on_card else checks.shapes, problem))
        if on_card:
            for last in (checks.host_time, checks.compiled, checks.first_call_in_a_graph):
                checks.attempt(last.__name__, functools.partial(last, smaller(sample)))
    print(f"{checks.passed} checks passed and {checks.failed} failed, in {time.monotonic() - BEGAN:.0f} s")
    return int(checks.failed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
