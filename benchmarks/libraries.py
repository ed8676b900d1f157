"""A training step of a workload in each library, written as that library's users would write it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from benchmarks.workloads import Workload

Step = Callable[[], float]
DEVICE = os.environ.get("BENCH_DEVICE", "cpu")
os.environ["JAX_PLATFORMS"] = DEVICE


def torch_style_ops(lib: Any) -> SimpleNamespace:
    """PyTorch and minigrad share a spelling, but PyTorch has no scan and needs a loop."""
    F = lib.nn.functional

    def scan(a: Any, b: Any) -> Any:
        states = [0]
        for gate, drive in zip(a.unbind(1), b.unbind(1), strict=True):
            states.append(gate * states[-1] + drive)
        return lib.stack(states[1:], 1)

    def attention(*qkv: Any) -> Any:
        heads = (x.transpose(1, 2) for x in qkv)
        return F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2)

    return SimpleNamespace(
        linear=F.linear, relu=F.relu, silu=F.silu, gelu=F.gelu, tanh=lib.tanh, sigmoid=lib.sigmoid,
        sqrt=lib.sqrt, embedding=F.embedding, cross_entropy=F.cross_entropy, mse=F.mse_loss,
        conv=lambda x, w, b, padding: F.conv2d(x, w, b, padding=padding),
        max_pool=lambda x: F.max_pool2d(x, 2),
        layer_norm=lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias),
        thirds=lambda x: x.chunk(3, -1),
        gated_scan=getattr(F, "gated_scan", scan), causal_attention=attention,
    )  # fmt: skip


def torch_style_step(lib: Any, work: Workload, compiled: Callable[..., Any] = lambda f: f) -> Step:
    ops = torch_style_ops(lib)
    *weights, x, y = (lib.tensor(a, device=DEVICE) for a in (*work.weights, *work.batch))
    if work.optimizer == "per-example":
        func = getattr(lib, "func", lib)
        one = func.grad(lambda w, x, y: work.loss(ops, w, x[None], y[None]))
        gradients = compiled(func.vmap(one, (None, 0, 0)))
        return lambda: gradients(weights, x, y)[-1][0, 0].item()

    kind = lib.optim.Adam if work.optimizer == "adam" else lib.optim.SGD
    optimizer = kind([w.requires_grad_() for w in weights], lr=work.rate)

    @compiled
    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = work.loss(ops, weights, x, y)
        loss.backward()
        optimizer.step()
        return loss

    return lambda: step(x, y).item()


def captured_step(torch: Any, work: Workload) -> Step:
    """PyTorch's step as a CUDA graph, captured by hand. The batch stays where it is read."""
    ops = torch_style_ops(torch)
    *weights, x, y = (torch.tensor(a, device="cuda") for a in (*work.weights, *work.batch))
    optimizer = torch.optim.SGD([w.requires_grad_() for w in weights], lr=work.rate)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):  # capturing needs a warm-up, which must leave the weights alone
        for _ in range(3):
            work.loss(ops, weights, x, y).backward()
    torch.cuda.synchronize()
    optimizer.zero_grad()
    with torch.cuda.graph(graph):
        loss = work.loss(ops, weights, x, y)
        loss.backward()
        optimizer.step()

    def step() -> float:
        graph.replay()
        return loss.item()

    return step


def jax_ops() -> SimpleNamespace:
    import jax
    import jax.numpy as jnp

    def scan(a: Any, b: Any) -> Any:
        by_time = (a.swapaxes(0, 1), b.swapaxes(0, 1))
        _, h = jax.lax.scan(
            lambda h, ab: (ab[0] * h + ab[1],) * 2, jnp.zeros_like(b[:, 0]), by_time
        )
        return h.swapaxes(0, 1)

    def cross_entropy(z: Any, y: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], 1).mean()

    def max_pool(x: Any) -> Any:
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")

    return SimpleNamespace(
        linear=lambda x, w, b: x @ w.T if b is None else x @ w.T + b,
        relu=jax.nn.relu, silu=jax.nn.silu, tanh=jnp.tanh, sigmoid=jax.nn.sigmoid, sqrt=jnp.sqrt,
        gelu=functools.partial(jax.nn.gelu, approximate=False),
        embedding=lambda x, w: w[x],
        cross_entropy=cross_entropy,
        mse=lambda z, y: ((z - y) ** 2).mean(),
        conv=lambda x, w, b, p: jax.lax.conv(x, w, (1, 1), [(p, p), (p, p)]) + b[:, None, None],
        max_pool=max_pool,
        layer_norm=lambda x, gain, bias: jax.nn.standardize(x, epsilon=1e-5) * gain + bias,
        thirds=lambda x: jnp.split(x, 3, -1),
        gated_scan=scan,
        causal_attention=functools.partial(jax.nn.dot_product_attention, is_causal=True),
    )  # fmt: skip


def jax_step(work: Workload) -> Step:
    import jax
    import jax.numpy as jnp

    loss_of = functools.partial(work.loss, jax_ops())
    weights, (x, y) = [jnp.array(w) for w in work.weights], map(jnp.array, work.batch)
    if work.optimizer == "per-example":
        one = jax.grad(lambda w, x, y: loss_of(w, x[None], y[None]))
        gradients = jax.jit(jax.vmap(one, (None, 0, 0)))
        return lambda: float(jax.device_get(gradients(weights, x, y)[-1])[0, 0])

    def sgd(w: Any, g: Any, t: Any) -> Any:
        return (w - work.rate * g,)

    def adam(w: Any, m: Any, v: Any, g: Any, t: Any) -> Any:
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return w - work.rate * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v

    rule, slots = (adam, 2) if work.optimizer == "adam" else (sgd, 0)
    state = (
        [(w, *(jnp.zeros_like(w) for _ in range(slots))) for w in weights],
        jnp.float32(1) if slots else None,
    )

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state: Any, x: Any, y: Any) -> Any:
        entries, t = state
        loss, gradients = jax.value_and_grad(loss_of)([entry[0] for entry in entries], x, y)
        entries = [rule(*entry, g, t) for entry, g in zip(entries, gradients, strict=True)]
        return (entries, t + 1 if slots else None), loss

    def step() -> float:
        nonlocal state
        state, loss = update(state, x, y)
        return float(loss)

    return step


def make_step(library: str, work: Workload) -> Step:
    """`library` is "pytorch", "captured", "jax", or our "reference", "eager" or "compiled"."""
    if library == "jax":
        return jax_step(work)
    if library in ("pytorch", "captured"):
        import torch

        return (torch_style_step if library == "pytorch" else captured_step)(torch, work)
    import minigrad as mg

    mg.set_backend("reference" if library == "reference" else "fast")
    return (
        torch_style_step(mg, work, mg.jit) if library == "compiled" else torch_style_step(mg, work)
    )
