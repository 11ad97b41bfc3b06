"""Records the traces beside this file: python record.py, in this folder."""

import gzip
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.profiler import profile


def training() -> None:
    """Three steps of a small transformer."""
    model = nn.Sequential(
        nn.Embedding(100, 32),
        nn.TransformerEncoderLayer(32, 4, 64, batch_first=True),
        nn.RMSNorm(32, eps=1e-5),
        nn.Linear(32, 100),
    )
    tokens = torch.randint(100, (2, 12))
    for _ in range(3):
        functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()


def operators() -> None:
    """Each way of calling a reduction, and some calls that are none."""
    m, image, channels = torch.randn(6, 40), torch.randn(2, 8, 5, 5), torch.ones(8)
    last = image.contiguous(memory_format=torch.channels_last)
    m.half().softmax(0)
    functional.layer_norm(image.bfloat16(), (5, 5))
    functional.group_norm(image, 4)
    functional.batch_norm(image, None, None, training=True)
    functional.batch_norm(last, None, None, training=True)
    functional.batch_norm(image, channels, channels)
    functional.instance_norm(image)
    functional.adaptive_avg_pool2d(last, 1)
    functional.cross_entropy(m, torch.zeros(6, dtype=torch.int64), weight=torch.ones(40))
    m.var(1)
    m.std(1)
    m.var(0, unbiased=False)
    m.max(1)
    m.max()
    torch.max(m, m)
    m.argmin()
    m.double().logsumexp(-1)
    m.prod(0)
    m.norm(dim=1)
    m.norm(float("inf"))
    m.norm(3)
    m.t().amin(1)
    m[:, :16].sum(1)
    m[:, ::2].sum(1)
    m.long().sum()
    m.cumsum(1)


def record(name: str, work: Callable[[], None], shapes: bool = True) -> None:
    with profile(record_shapes=shapes) as profiler:
        work()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profiler.export_chrome_trace(file.name)
        trace = json.loads(Path(file.name).read_text())
    trace.pop("host_name", None)
    Path(name).write_bytes(gzip.compress(json.dumps(trace).encode(), mtime=0))


record("training.json.gz", training)
record("operators.json.gz", operators)
record("shapeless.json.gz", operators, shapes=False)
