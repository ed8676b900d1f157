"""One k-means iteration beside scikit-learn's: `python -m benchmarks.kmeans`.

Each library has a process of its own and the same threads, and they take turns. Both start from the
same centres. An iteration's time is the difference between a long fit and a fit of one iteration,
divided by the extra iterations, so that checking and copying the data is counted apart.
"""

from __future__ import annotations

import argparse
import json
import math
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

import minigrad as mg

LIBRARIES = ("minigrad", "scikit-learn")


def one_round(
    library: str, shape: tuple[int, int], k: int, iterations: int, threads: int
) -> dict[str, float]:
    """Runs in the library's own process."""
    if library == "minigrad":
        mg.set_num_threads(threads)
        kind = mg.cluster.KMeans
    else:
        from sklearn.cluster import KMeans as kind
        from threadpoolctl import threadpool_limits

        threadpool_limits(threads)
    points = np.random.default_rng(0).standard_normal(shape, np.float32)

    def fit(steps: int) -> tuple[float, Any]:
        started = time.perf_counter()
        model = kind(k, init=points[:k], n_init=1, max_iter=steps, tol=0).fit(points)
        return time.perf_counter() - started, model

    fit(1)  # wakes the threads and the memory
    (short, _), (long, model) = fit(1), fit(iterations)
    if model.n_iter_ < 2:
        raise ValueError("this fit ends after one iteration: use more points or iterations")
    return {
        "iteration_seconds": (long - short) / (model.n_iter_ - 1),
        "fit_seconds": long,
        "inertia": float(model.inertia_),
    }


def measure(
    points: int = 200_000,
    features: int = 32,
    clusters: int = 64,
    iterations: int = 21,
    rounds: int = 5,
    threads: int | None = None,
) -> dict[str, Any]:
    """Each library's medians, and `speedup`: scikit-learn's time for an iteration over ours."""
    threads = threads or mg.get_num_threads()
    found: dict[str, list[dict[str, float]]] = {name: [] for name in LIBRARIES}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in LIBRARIES}
        for _ in range(rounds):
            for name, worker in workers.items():
                task = one_round, name, (points, features), clusters, iterations, threads
                found[name].append(worker.submit(*task).result())
                time.sleep(0.2)  # its threads spin for a moment before they sleep
    medians = {
        name: {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        for name, runs in found.items()
    }
    ours, theirs = medians.values()
    if not math.isclose(ours["inertia"], theirs["inertia"], rel_tol=1e-3):
        raise AssertionError(f"the libraries end at different inertias: {medians}")
    setup = {"points": points, "features": features, "clusters": clusters, "threads": threads}
    return setup | medians | {"speedup": theirs["iteration_seconds"] / ours["iteration_seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    for name in ("points", "features", "clusters", "iterations", "rounds", "threads"):
        parser.add_argument(f"--{name}", type=int)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
