"""A network layer by layer: its shapes and parameters, its activations, and its gradients."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.api.tensor import Tensor
from minigrad.viz.arrays import Numbers, is_module, numbers, trial_run
from minigrad.viz.figures import axes, colour, lighten, plain
from minigrad.viz.table import Table, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS, MOST_LAYERS, MOST_ROWS = 41, 64, 200


def _outputs(model: Any, inputs: tuple[Any, ...], keep: Callable[[Tensor], Any]) -> list[Any]:
    """Run the model once: (name, layer, `keep` of its output) for each call of a layer."""
    found = []

    def recorder(name: str) -> Callable[[Any, Any, Any], None]:
        def record(layer: Any, _: Any, output: Any) -> None:
            while isinstance(output, (tuple, list)) and output:  # an LSTM's (output, state)
                output = output[0]
            if isinstance(output, Tensor):
                found.append((name, layer, keep(output)))

        return record

    with ExitStack() as hooks, trial_run(model):
        for name, layer in model.named_modules():
            hooks.callback(layer.register_forward_hook(recorder(name)).remove)
        model(*inputs)
    return found


def summary(model: Any, *inputs: Any) -> Table:
    """A table of a module's layers and parameters, and of output shapes if given inputs."""
    if not is_module(model):
        raise TypeError(f"summary takes an nn.Module, not {type(model).__name__}")
    calls = _outputs(model, inputs, lambda y: str(list(y.shape))) if inputs else []
    shapes = {name: shape for name, _, shape in calls}
    rows, counts = [], []
    for name, layer in model.named_modules():
        own = dict(layer.named_parameters(recurse=False))
        if name or own or not list(layer.children()):
            counts.append(sum(p.numel() for p in own.values()))
            listed = ", ".join(f"{key} {list(p.shape)}" for key, p in own.items())
            output = [shapes.get(name, "")] if inputs else []
            rows.append([name, type(layer).__name__, *output, listed, counts[-1] or None])
    total = sum(p.numel() for p in model.parameters())
    frozen = sum(p.numel() for p in model.parameters() if not p.requires_grad)
    notes = [f"{len(rows) - MOST_ROWS:,} more layers are left out."] * (len(rows) > MOST_ROWS)
    notes += ["Shared parameters count once in the total."] * (sum(counts) > total)
    return Table(
        f"{type(model).__name__}: {total:,} parameters" + f", {frozen:,} frozen" * bool(frozen),
        ["name", "layer", *["output"] * bool(inputs), "parameters", "count"],
        rows[:MOST_ROWS],
        bars=counts[:MOST_ROWS],
        note=" ".join(notes),
    )


def activations(model: Any, *inputs: Any, only: Any = None, ax: Axes | None = None) -> Axes:
    """Plot how each layer's outputs are spread, when a module runs on `inputs` in its current mode.

    `only` keeps the layers of one class, such as `nn.Tanh`, or of a tuple of classes. In place of
    a module and inputs, a dict of tensors by name will do.
    """
    if isinstance(model, Mapping) and not inputs and only is None:
        layers = [(plain(name), numbers(x)) for name, x in model.items()]
    elif is_module(model) and inputs:
        layers, calls = [], Counter[str]()
        for name, layer, output in _outputs(model, inputs, lambda y: numbers(y).copy()):
            if isinstance(layer, only) if only else not list(layer.children()):
                calls[name] += 1
                again = f" #{calls[name]}" * (calls[name] > 1)
                layers.append((f"{plain(name)}{again}\n{plain(type(layer).__name__)}", output))
    else:
        raise TypeError("activations takes a module and its inputs, or only a dict of tensors")
    ax = _spreads(layers, False, ax)
    ax.set_ylabel("activation")
    return ax


def gradients(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the sizes of gradients on a log scale, after `backward()`: do they vanish or explode?

    For a module it shows each weight with two axes or more. For a dict of tensors by name it shows
    the `.grad` of each, so that activations kept with `retain_grad()` can be seen too. Zeros
    are counted above the plot, and the smallest half percent of the rest are not drawn.
    """
    if is_module(model):
        trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        model = {name: p for name, p in trained.items() if p.ndim > 1} or trained
    if not (isinstance(model, Mapping) and all(isinstance(x, Tensor) for x in model.values())):
        raise TypeError(f"gradients takes a module or a dict of tensors, not {model!r:.60}")
    if model and all(x._grad is None for x in model.values()):
        raise ValueError("there are no gradients yet: call backward() on a loss first")
    layers = [
        (plain(name).replace(".weight", "\nweight"), numbers([] if x._grad is None else x._grad))
        for name, x in model.items()
    ]
    ax = _spreads(layers, True, ax)
    ax.set_ylabel("|gradient|")
    return ax


def _spreads(layers: list[tuple[str, Numbers]], log: bool, ax: Axes | None) -> Axes:
    """For each layer, a histogram turned on its side and mirrored, under a few statistics."""
    if not 0 < len(layers) <= MOST_LAYERS:
        raise ValueError(f"this plot takes from 1 to {MOST_LAYERS} layers, and got {len(layers)}")
    crowded = len(layers) > 12
    width = 0.3 * len(layers) if crowded else 0.85 * len(layers)
    ax = axes(ax, min(max(width + 1, 5), 12), 4.4 if crowded else 3.6)
    remarks = []
    for i, (_, array) in enumerate(layers):
        values = array[np.isfinite(array)].astype(float)
        zeros = np.mean(values == 0) if values.size else 0
        remark = [f"std {number(values.std(), 2)}"] if values.size else []
        remark += [f"{zeros:.0%} zero"] if zeros >= 0.01 else []
        remark += [f"{array.size - values.size:,} not finite"] * (values.size < array.size)
        remarks.append((", " if crowded else "\n").join(remark) or "none")
        values = np.log10(np.abs(values[values != 0])) if log else values
        if not values.size:
            continue
        low, high = np.quantile(values, 0.005 if log else 0), values.max()  # |g| has a long tail
        if high - low < 1e-6 * max(abs(high), 1e-30):
            ax.hlines(10**high if log else high, i - 0.42, i + 0.42, color=colour(int(log)))
            continue
        counts, edges = np.histogram(values, min(BINS, 5 + int(values.size**0.5)), (low, high))
        half = np.repeat(0.42 * counts / counts.max(), 2)
        heights = np.repeat(10**edges if log else edges, 2)[1:-1]
        ax.fill_betweenx(heights, i - half, i + half, color=colour(int(log)), alpha=0.75, lw=0.6)
    ax.set(xlim=(-0.6, len(layers) - 0.4), yscale="log" if log else "linear")
    style: dict[str, Any] = {"fontsize": 8, "rotation": 90 * crowded}
    names = [name.replace("\n", " ") if crowded else name for name, _ in layers]
    ax.set_xticks(range(len(layers)), names, **style)
    top = ax.secondary_xaxis("top")
    top.set_xticks(range(len(layers)), remarks, **style)
    top.tick_params(length=0, colors="#555555")
    top.spines["top"].set_visible(False)
    lighten(ax)
    return ax
