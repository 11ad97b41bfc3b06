"""Times autotune's winners beside PyTorch and CUB, all by one method. kit.py runs it.

peers.py compile DEVICE PROBLEMS.csv
peers.py time DEVICE PROBLEMS.csv DATABASE
"""

import csv
import json
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import launchers
import torch
from torch import Tensor
from torch_ops import Function, Problem, first

MODES = {"max-autotune": "max-autotune-no-cudagraphs", "compile": "default"}  # the timing adds the graph
SAMPLES = 15


def receipt(problem: Problem, mode: str) -> Path:
    """Holds the seconds that a compilation took, once it is in the cache."""
    return Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]) / f"{problem} {mode}.seconds"


def compiled(problem: Problem, mode: str) -> Function:
    torch.compiler.reset()
    function: Function = torch.compile(problem.function(), mode=MODES[mode], dynamic=False)
    return function


def precompile(problem: Problem, mode: str, device: str) -> None:
    inputs, began = problem.inputs(device), time.monotonic()
    compiled(problem, mode)(*inputs)
    receipt(problem, mode).write_text(f"{time.monotonic() - began:.2f}")
    del inputs
    torch.cuda.empty_cache()


def compile_all(problems: list[Problem], device: str) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    os.makedirs(os.environ["TORCHINDUCTOR_CACHE_DIR"], exist_ok=True)
    workers = min(max((os.cpu_count() or 1) * 3 // 4, 2), 12)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        jobs = {(p, m): pool.submit(precompile, p, m, device) for m in MODES for p in problems if not receipt(p, m).exists()}
        for (problem, mode), job in jobs.items():
            print(problem, mode, job.exception() or "compiled", flush=True)


def micros(function: Function, copies: list[list[Tensor]]) -> float:
    """The median time of a call. Each call of a graph has tensors of its own, and none is in L2."""
    function(*copies[0])
    if not copies[0][0].is_cuda:
        began = time.perf_counter()
        function(*copies[0])
        return 1e6 * (time.perf_counter() - began)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = [function(*inputs) for inputs in copies]
    filler = torch.zeros(1 << 27, device="cuda")
    events = [[torch.Event("cuda", enable_timing=True) for _ in range(2)] for _ in range(3 + SAMPLES)]
    for start, stop in events:
        filler.sum()  # reading leaves L2 clean, and gives the host time to queue the rest
        start.record()
        graph.replay()
        stop.record()
    torch.cuda.synchronize()
    return float(statistics.median(1000 * start.elapsed_time(stop) for start, stop in events[3:])) / len(outputs)


def compare(problem: Problem, device: str, database: str) -> dict[str, float | str]:
    inputs = problem.inputs(device)
    calls = math.ceil(100 / (1.5 + inputs[0].nbytes / 3e6)) if device == "cuda" else 1
    copies = [inputs] + [[x.clone() for x in inputs] for _ in range(calls - 1)]
    want = first(problem.function()(*(x.float() if x.is_floating_point() else x for x in inputs))).flatten().float()
    makers: dict[str, Callable[[], Function | None]] = {
        "autotune": lambda: launchers.ours(problem, database, inputs[0]),
        "eager": problem.function,
        "compile": lambda: compiled(problem, "compile"),
        "max-autotune": lambda: compiled(problem, "max-autotune"),
        "cub": lambda: launchers.cub(problem, inputs[0]),
    }
    result: dict[str, float | str] = {"problem": str(problem), "tuned": str(Path(database).exists())}
    for name, make in makers.items():
        try:
            if name in MODES:  # one that was not compiled beforehand would take too long now
                result[f"{name} seconds"] = float(receipt(problem, name).read_text())
            if function := make():
                got = first(function(*inputs)).flatten().float()
                result[f"{name} error"] = float((got - want).norm() / want.norm().clamp(min=1e-30))
                result[name] = micros(function, copies)
        except Exception as error:  # a peer that refuses is recorded, and the rest go on
            result[f"{name} failed"] = repr(error)[:300]
    return result


def time_all(rows: list[dict[str, str]], device: str, database: str) -> None:
    source = torch.empty(1 << (28 if device == "cuda" else 10), device=device)
    print(f"# PyTorch {torch.__version__} copies at {2 * source.nbytes / micros(torch.clone, [[source]]) / 1e3:.0f} GB/s")
    gains: dict[str, list[float]] = {}
    try:
        for row in rows:
            try:
                result = compare(Problem.of(row), device, database)
            except RuntimeError as error:  # PyTorch has no reference for it
                result = {"problem": str(Problem.of(row)), "failed": repr(error)[:300]}
            print(json.dumps(result), flush=True)
            if float(result.get("autotune error", math.nan)) < 0.02 and {"autotune", "eager", "max-autotune"} <= result.keys():
                best = min(float(result["eager"]), float(result["max-autotune"]))
                gains.setdefault(row["workload"], []).append(best / float(result["autotune"]))
            else:
                print(f"# not compared: {result}")
    finally:
        for name, ratios in gains.items():
            mean = statistics.geometric_mean(ratios)
            print(f"# {name} on {device}: {mean:.2f} times the better peer on {len(ratios)} problems, {min(ratios):.2f} at worst")


def main() -> None:
    action, device, path, *rest = sys.argv[1:]
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    if action == "compile":
        compile_all([Problem.of(row) for row in rows], device)
    else:
        time_all(rows, device, rest[0])


if __name__ == "__main__":
    main()
