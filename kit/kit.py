#!/usr/bin/env python3
"""Runs one stage of the GPU kit, or all four. See docs/gpu-kit.md."""

import argparse
import csv
import functools
import gzip
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

KIT = Path(__file__).resolve().parent
WORK = KIT / "work"
AUTOTUNE = str(KIT / "autotune")
Row = dict[str, str]

SPACES = [
    "rms_norm bf16 8192x4096 1", "sum f32 8192x8 1", "softmax f32 16x151936 1", "softmax f16 16x4096x77 2", "argmax f32 32x128256 1",
    "layer_norm_bwd bf16 12288x768 1", "mean f16 256x2048x7x7 2+3", "sum_squares f32 12582912 0", "sum f32 1048576x2 0",
    "rms_norm bf16 32x4096 1", "layer_norm bf16 12288x768 1", "sum f32 128x197x768 0",
]  # fmt: skip
SWEEP = [f"rms_norm bf16 {rows}x{width} 1" for rows in (16, 128, 1024, 8192) for width in (768, 1024, 2048, 3072, 4096, 8192)]
SWEEP += [f"sum f32 {rows}x{width} 0" for rows in (512, 2048, 8192) for width in (768, 2048, 4096)]


def parse(line: str) -> Row:
    return dict(zip(("op", "dtype", "shape", "axes"), line.split(), strict=True))


def flags(row: Row) -> list[str]:
    return [f"--{name}={row[name]}" for name in ("op", "dtype", "shape", "axes")]


class Stage:
    """A folder of results, which is archived again after every step."""

    def __init__(self, name: str, seconds: int, out: Path, rehearsal: bool) -> None:
        self.dir, self.archive = WORK / name, out / f"stage-{name}.tar.gz"
        self.end, self.rehearsal = time.monotonic() + seconds, rehearsal
        self.failures: list[str] = []
        shutil.rmtree(self.dir, ignore_errors=True)
        self.dir.mkdir(parents=True)

    def left(self) -> float:
        return max(self.end - time.monotonic(), 0)

    def save(self) -> None:
        partial = self.archive.with_suffix(".partial")
        with tarfile.open(partial, "w:gz") as archive:
            archive.add(self.dir, arcname=self.dir.name)
        partial.replace(self.archive)

    def note(self, text: str) -> None:
        print(text, flush=True)
        with (self.dir / "summary.txt").open("a") as summary:
            print(text, file=summary)
        self.save()

    def start(self, name: str, command: Sequence[str]) -> Callable[[float], str]:
        """Starts a step. The function returned waits so many seconds for it, and gives its output."""
        if not shutil.which(command[0]):
            self.note(f"{name}: skipped, since {command[0]} is missing")
            return lambda _: ""
        began, output = time.monotonic(), self.dir / f"{name}.out"
        with output.open("w") as out, (self.dir / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, stdout=out, stderr=log, cwd=KIT, start_new_session=True)
        RUNNING.append(process)

        def finish(seconds: float) -> str:
            try:
                status = f"exit status {process.wait(min(seconds, self.left()))}"
            except subprocess.TimeoutExpired:
                status = "cut short"
            stop(process)
            if process.returncode != 0:
                self.failures.append(name)
            self.note(f"{name}: {status} after {time.monotonic() - began:.1f} s")
            return output.read_text()

        return finish

    def run(self, name: str, command: Sequence[str], seconds: float = math.inf) -> str:
        return self.start(name, command)(seconds)

    def fit(self, rows: list[Row]) -> list[Row]:
        """In a rehearsal, one small problem for each op."""
        if not self.rehearsal:
            return rows
        small = [row | {"shape": "x".join(str(min(int(n), 8)) for n in row["shape"].split("x"))} for row in rows]
        return list({row["op"]: row for row in small}.values())

    def write(self, name: str, rows: list[Row]) -> str:
        with (self.dir / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, ["op", "dtype", "shape", "axes", "workload"], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
        return str(self.dir / name)

    @functools.cached_property
    def problems(self) -> list[Row]:
        paths = sorted(KIT.glob("workloads/*.csv"))
        rows = [row | {"workload": path.stem} for path in paths for row in csv.DictReader(path.read_text().splitlines())]
        return self.fit(rows)

    def tune(self, name: str, rows: list[Row], database: Path, seconds: float, *options: str) -> list[dict[str, float]]:
        seconds = min(seconds, self.left())
        command = [AUTOTUNE, "tune", self.write(f"{name}.csv", rows), f"--db={database}", "--device=cuda", "--json"]
        options += ("--trials=3",) if self.rehearsal else (f"--budget={max(0.8 * seconds, 1):.0f}s",)
        return [json.loads(line) for line in self.run(name, [*command, *options], seconds).splitlines()]


RUNNING: list[subprocess.Popen[bytes]] = []


def stop(process: subprocess.Popen[bytes]) -> None:
    """Interrupts a step first, so that autotune prints what it has."""
    for sent in (signal.SIGINT, signal.SIGKILL):
        try:
            os.killpg(process.pid, sent)
            process.wait(3)
        except (ProcessLookupError, subprocess.TimeoutExpired):
            continue


def peers(stage: Stage, action: str, *arguments: str) -> list[str]:
    device = "cpu" if stage.rehearsal else "cuda"
    return [sys.executable, "peers.py", action, device, stage.write("problems.csv", stage.problems), *arguments]


def correctness(stage: Stage) -> None:
    # Nothing here is timed, so the peers can compile meanwhile.
    compiling = stage.start("compile-peers", peers(stage, "compile"))
    stage.run("nvidia-smi", ["nvidia-smi", "-q"], 20)
    stage.run("doctor", [AUTOTUNE, "doctor"], 30)
    tests = [str(KIT / "gpu.test"), "-test.v"]
    fusions = stage.start("fusions", [*tests, "-test.run=^TestRandomFusionsRun$/card"])
    stage.run("tests", [*tests, "-test.run=^TestCandidatesPassAndAreTimed$/card"], 90)
    fusions(30)
    for tool in ("memcheck", "racecheck"):
        sanitizer = ["compute-sanitizer", f"--tool={tool}", "--target-processes=all", "--error-exitcode=9"]
        stage.run(tool, [*sanitizer, *tests, "-test.run=TestSanitizerSample/card"], 40)
    compiling(math.inf)


def tuning(stage: Stage) -> None:
    problems = stage.problems
    copy = stage.fit([parse("copy f32 268435456 0") | {"op": f"{KIT / 'copy.star'}:copy"}])
    for result in stage.tune("copy", copy, stage.dir / "copy.db", 15, "--trials=16"):
        stage.note(f"copy bandwidth: {result.get('gb_s', math.nan):.0f} GB/s")
    small = [row for row in problems if math.prod(map(int, row["shape"].split("x"))) <= 1 << 23][::5]
    runs = []
    for name in ("rate-compiling", "rate-cached"):
        began = time.monotonic()
        runs.append(stage.tune(name, small, stage.dir / f"{name}.db", 20, "--trials=200", "--strategy=exhaustive"))
        stage.note(f"{name}: {sum(r['new_trials'] for r in runs[-1]) / (time.monotonic() - began):.1f} candidates a second")
    ratios = [a["time_us"] / b["time_us"] for a, b in zip(*runs, strict=False) if "time_us" in a and "time_us" in b]
    stage.note(f"winners' times differ between two runs by: {' '.join(f'{abs(r - 1):.1%}' for r in ratios)}")
    stage.tune("workloads", problems, stage.dir / "tuned.db", stage.left() - 5)
    stage.run("table", [AUTOTUNE, "export", f"--db={stage.dir / 'tuned.db'}", "--format=csv"])


def comparison(stage: Stage) -> None:
    cub = ["nvcc", "-O3", "-std=c++17", "-shared", "-Xcompiler=-fPIC", "-arch=sm_90" if stage.rehearsal else "-arch=native"]
    building = stage.start("build-cub", [*cub, "cub.cu", "-o", str(WORK / "cub.so")])
    stage.run("compile-peers", peers(stage, "compile"), stage.left() / 5)  # whatever stage a did not reach
    building(60)
    report = stage.run("peers", peers(stage, "time", str(WORK / "b" / "tuned.db")))
    stage.note("\n".join(line for line in report.splitlines() if line.startswith("#")))


def recordings(stage: Stage) -> None:
    database = stage.dir / "recorded.db"
    if (tuned := WORK / "b" / "tuned.db").exists():
        stage.run("exports", [sys.executable, "exports.py", "cpu" if stage.rehearsal else "cuda", str(tuned)], 90)
    stage.tune("sweep", stage.fit([parse(line) for line in SWEEP]), stage.dir / "sweep.db", stage.left() / 2, "--min-gain=0")
    for line in SPACES[:: 6 if stage.rehearsal else 1]:
        if stage.left() < 10:
            stage.note(f"no time for {line}")
            continue
        row = stage.fit([parse(line)])[0]
        name = "-".join(row.values())
        command = [f"--db={database}", "--device=cuda", "--json", *flags(row)]
        stage.run(name, [AUTOTUNE, "tune", "--strategy=exhaustive", *command], min(60, stage.left() - 8))
        listing = subprocess.run([AUTOTUNE, "space", *command], capture_output=True, text=True).stdout
        space = [json.loads(config) for config in listing.splitlines()]
        table = subprocess.run([AUTOTUNE, "export", "--all", *command[:3]], capture_output=True, text=True).stdout
        trials = json.loads(table)["rows"] if table else []
        times = {json.dumps(t["config"]): t.get("time_us") for t in trials if all(t[key] == row[key] for key in row)}
        if not space or len(times) < len(space):
            stage.note(f"{name}: only {len(times)} of {len(space)} configurations, so it is in the database alone")
            continue
        with gzip.open(stage.dir / f"{name}.csv.gz", "wt", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*space[0], "time_ms"])
            for config in space:
                micros = times[json.dumps(config)]
                writer.writerow([*map(int, config.values()), micros / 1000 if micros else ""])


# Each has its seconds; with a few to stop in, they come to under 22 minutes.
STAGES = {"a": (correctness, 270), "b": (tuning, 350), "c": (comparison, 370), "d": (recordings, 290)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="?", default="abcd", help="some of the letters abcd")
    parser.add_argument("--out", type=Path, default=Path(os.environ.get("OUT", ".")), help="the folder for the archives")
    parser.add_argument("--rehearsal", action="store_true", help="tiny problems, with PyTorch on the CPU")
    parser.add_argument("--seconds", type=int, help="the limit of each stage, in place of its own")
    options = parser.parse_args()
    if set(options.stages) - set(STAGES):
        parser.error("the stages are a, b, c and d")
    options.out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", str(WORK / "cache"))
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(WORK / "inductor")
    os.environ["PATH"] += f":{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    failures = []
    for name in options.stages:
        work, seconds = STAGES[name]
        stage = Stage(name, options.seconds or seconds, options.out.resolve(), options.rehearsal)
        try:
            work(stage)
        except Exception:  # the other stages can still run
            stage.failures.append(f"stage-{name}")
            stage.note(traceback.format_exc())
        finally:
            while RUNNING:
                stop(RUNNING.pop())
            stage.save()
        failures += stage.failures
    print("steps that failed or were cut short:", " ".join(failures) or "none", "(any that were skipped are noted above)")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
