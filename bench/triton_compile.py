"""Times Triton's compiler on an RMS norm like the one in BenchmarkCompile. It needs no GPU."""

import os
import statistics
import tempfile
import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

WIDTH = 4096


@triton.jit
def rms_norm(x: tl.tensor, w: tl.tensor, y: tl.tensor, eps: tl.tensor, rows: tl.tensor, ROWS: tl.constexpr, N: tl.constexpr) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, N)[None, :]
    values = tl.load(x + row * N + column, mask=row < rows, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, axis=1)[:, None] / N + eps)
    weights = tl.load(w + column).to(tl.float32)
    tl.store(y + row * N + column, (values * scale * weights).to(tl.bfloat16), mask=row < rows)


def compile_seconds(rows: int, warps: int) -> float:
    types = {"x": "*bf16", "w": "*bf16", "y": "*bf16", "eps": "fp32", "rows": "i32"}
    source = triton.compiler.ASTSource(
        rms_norm,
        signature=types | {"ROWS": "constexpr", "N": "constexpr"},
        constexprs={"ROWS": rows, "N": WIDTH},
        attrs={(i,): [["tt.divisibility", 16]] for i in range(3)},
    )
    start = time.perf_counter()
    triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": warps})
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        compile_seconds(1, 32)  # the first compilation loads the compiler
        for elements in (16, 32, 64):
            shapes = [(rows, rows * WIDTH // elements // 32) for rows in (1, 2, 4, 8)]
            times = [compile_seconds(rows, warps) for rows, warps in shapes if warps <= 32]
            print(f"Triton {triton.__version__}, {elements} elements a thread: {1000 * statistics.mean(times):.1f} ms")


if __name__ == "__main__":
    main()
