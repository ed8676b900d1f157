"""The four functions of `mg.dense` under a `BatchRunner`: `python -m benchmarks.dense_batches`.

A size is (count, samples, neurons): `count` layers, each with weights [neurons, neurons] and
matrices [neurons, samples] of its own. A Python loop over the layers stands beside the runner.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Sequence
from typing import Any

import minigrad as mg
from minigrad import dense

SIZES = ((1, 1, 800), (100, 50, 20), (1000, 500, 100))
# The arguments that each layer has of its own, and those that all share.
CASES = {
    dense.forward: (("W", "X", "b"), ()),
    dense.input_gradient: (("W", "dY"), ()),
    dense.weight_update: (("W", "X", "dY"), (0.01,)),
    dense.bias_update: (("b", "dY"), (0.01,)),
}


def measure_one(
    function: Any, size: Sequence[int], rounds: int, memory_limit: str, device: str
) -> dict[str, Any]:
    (count, samples, neurons), (names, shared) = size, CASES[function]
    columns = {"W": neurons, "X": samples, "dY": samples, "b": 1}
    mg.manual_seed(0)
    layers = [[mg.rand(neurons, columns[name]) - 0.5 for name in names] for _ in range(count)]
    runner = mg.BatchRunner(memory_limit, device)
    started = time.perf_counter()
    for layer in layers:
        runner.append(*layer)
    appending = time.perf_counter() - started

    def loop() -> mg.Tensor:
        results = [function(*(x.to(device) for x in layer), *shared) for layer in layers]
        return mg.stack(results).cpu()

    if not mg.allclose(runner.run(function, *shared), loop(), atol=1e-4):
        raise AssertionError(f"{function.__name__}: the runner and the loop disagree")
    looping = []
    for _ in range(rounds):
        runner.run(function, *shared)
        started = time.perf_counter()
        loop()
        looping.append(time.perf_counter() - started)
    return {
        "function": function.__name__,
        "size": list(size),
        "chunks": runner.timings.chunks,
        "append_seconds": appending,
        "preparation_seconds": runner.timings.preparation,
        "first_run_seconds": runner.timings.first_run,
        "later_run_seconds": statistics.median(runner.timings.later_runs),
        "loop_seconds": statistics.median(looping),
    }


def measure(
    sizes: Sequence[Sequence[int]] = SIZES,
    rounds: int = 5,
    memory_limit: str = "2 GB",
    device: str = "cpu",
) -> list[dict[str, Any]]:
    """A row for each size and function. Later runs and loops alternate, and give their medians."""
    return [measure_one(f, size, rounds, memory_limit, device) for size in sizes for f in CASES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--size", dest="sizes", type=int, nargs=3, action="append")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--memory-limit")
    parser.add_argument("--device")
    rows = measure(**vars(parser.parse_args()))
    columns = [key.replace("seconds", "ms").replace("_", " ") for key in rows[0]]
    cells = [[1e3 * x if isinstance(x, float) else x for x in row.values()] for row in rows]
    print(mg.viz.Table("A dense layer over many samples", columns, cells))


if __name__ == "__main__":
    main()
