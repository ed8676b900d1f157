"""The picture of the main table."""

from __future__ import annotations

from pathlib import Path

from benchmarks.harness import Result

BARS = {
    "pytorch": ("PyTorch", "#999999"),
    "jax": ("JAX, compiled", "#e69f00"),
    "eager": ("minigrad, eager", "#56b4e9"),
    "compiled": ("minigrad, compiled", "#0072b2"),
}


def draw_chart(measured: dict[str, dict[str, Result]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, 3.2), layout="constrained")
    for ax, (name, results) in zip(
        figure.subplots(1, len(measured)), measured.items(), strict=True
    ):
        for i, (library, (label, colour)) in enumerate(BARS.items()):
            speed = results["pytorch"].seconds / results[library].seconds
            ax.bar_label(ax.bar(i, speed, color=colour, label=label), fmt="%.1f", fontsize=9)
        ax.set(xlabel=name, xticks=[], yticks=[])
        ax.margins(y=0.1)
        ax.spines[["top", "right", "left"]].set_visible(False)
    figure.suptitle(
        "Training steps per second, with PyTorch as 1 (each model has its own scale)", fontsize=11
    )
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100, metadata={"Software": None})
