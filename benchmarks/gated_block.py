"""The fused gated block against the composed one, in eager mode: time and memory.

Run it with `python -m benchmarks.gated_block`.
"""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable

import minigrad as mg
import minigrad_fast
from minigrad import nn
from minigrad.nn.functional.gated import block_forward, fused_block

Block = Callable[..., mg.Tensor]
BLOCKS: dict[str, Block] = {
    "composed": lambda *inputs: block_forward(*inputs)["y"],
    "fused": fused_block,
}


def bytes_held(block: Block, inputs: list[mg.Tensor]) -> int:
    """What the forward pass leaves in memory until backward, its result included."""
    gc.collect()
    before = minigrad_fast.memory_in_use()
    y = block(*inputs)
    held = minigrad_fast.memory_in_use() - before
    del y
    return int(held)


def seconds_for_step(block: Block, inputs: list[mg.Tensor], dy: mg.Tensor) -> float:
    """One forward pass, and one backward pass to all ten inputs."""
    start = time.perf_counter()
    mg.autograd.grad(block(*inputs), inputs, dy)
    return time.perf_counter() - start


def measure(
    batch: int = 16, steps: int = 128, width: int = 128, rounds: int = 9, repeats: int = 5
) -> dict[str, float]:
    """`fused_seconds` and `composed_seconds` (medians), and `fused_bytes` and `composed_bytes`."""
    with mg.backend("fast"):
        mg.manual_seed(0)
        x, dy = mg.randn(batch, steps, width, requires_grad=True), mg.randn(batch, steps, width)
        inputs = [x, *nn.GatedBlock(width).parameters()]
        # This also compiles both, before anything is timed.
        gradients = [mg.autograd.grad(block(*inputs), inputs, dy) for block in BLOCKS.values()]
        for composed, fused in zip(*gradients, strict=True):
            if not (fused - composed).abs().max() <= 1e-4 * composed.abs().max():
                raise RuntimeError("the fused and the composed block disagree")

        times: dict[str, list[float]] = {name: [] for name in BLOCKS}
        for _ in range(rounds):
            for name, block in BLOCKS.items():
                times[name] += [seconds_for_step(block, inputs, dy) for _ in range(repeats)]
        results = {f"{name}_seconds": statistics.median(times[name]) for name in BLOCKS}
        return results | {f"{name}_bytes": bytes_held(BLOCKS[name], inputs) for name in BLOCKS}


def main() -> None:
    results = measure()
    print(f"The gated block at B=16, T=128, D=128, float32, {mg.get_num_threads()} thread(s)")
    for name in BLOCKS:
        seconds, held = results[f"{name}_seconds"], results[f"{name}_bytes"]
        print(f"{name:9}{seconds * 1e3:7.2f} ms forward and backward {held / 2**20:6.1f} MiB held")
    speed = results["composed_seconds"] / results["fused_seconds"]
    share = results["fused_bytes"] / results["composed_bytes"]
    print(f"fused: {speed:.2f} times the speed, in {share:.0%} of the memory")


if __name__ == "__main__":
    main()
