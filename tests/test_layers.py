"""Imports point one way, as docs/architecture.md lays it out."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LOWER_COMPILER = "ir plan passes interpreter staging differentiable composite watch listing"
LAYERS = [  # each may import from itself and from those before it
    *("minigrad_fast", "scalar", "scalar_nn", "core", "ops"),
    *(f"compiler.{name}" for name in LOWER_COMPILER.split()),
    *("backends", "api", "named_axes", "transforms", "autograd", "compiler", "minigrad"),
    *("custom", "interop", "checkpoint", "cuda", "dense", "nn", "optim", "data", "utils", "models"),
    *("viz", "profiler", "gradient_report", "batch_runner", "cluster", "distributed", "classroom"),
    *("demo", "cli", "__main__"),
]


def layer(module):
    first, *rest = module.split(".")
    names = [".".join(rest[:2]), *rest[:1]] if first == "minigrad" and rest else [first]
    return LAYERS.index(next(name for name in names if name in LAYERS))


def imports(node):
    """The modules that are imported at run time, inside functions too."""
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            path = ROOT.joinpath(*node.module.split("."), alias.name)
            is_module = alias.name in {p.stem for p in path.parent.glob("*")}
            yield f"{node.module}.{alias.name}" if is_module else node.module
    for child in ast.iter_child_nodes(node):
        yield from imports(child)


def test_no_module_imports_from_a_later_layer():
    upward = []
    for path in ROOT.glob("minigrad*/**/*.py"):
        own = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for name in imports(ast.parse(path.read_text("utf-8"))):
            assert name.split(".")[0] not in ("torch", "jax"), own
            if name.startswith("minigrad"):
                upward += [f"{own} imports {name}"] * (layer(name) > layer(own))
    assert upward == []
