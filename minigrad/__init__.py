"""minigrad: a deep-learning framework that is small enough to read and fast enough to use.

It has PyTorch's tensors and layers, JAX's transforms, and a compiler that can be looked into.
"""

import importlib as _importlib
import os as _os
import sys as _sys
import typing as _typing
from math import e, inf, nan, pi

from minigrad.api.arguments import device
from minigrad.api.arithmetic import (
    abs, add, addcdiv, addcmul, allclose, ceil, clamp, cos, div, eq, equal, erf, exp, expm1, floor,
    floor_divide, ge, gt, isclose, isfinite, isinf, isnan, le, lerp, log, log1p, log2, log10,
    logical_and, logical_not, logical_or, lt, masked_fill, maximum, minimum, mul, ne, neg, pow,
    reciprocal, relu, remainder, round, rsqrt, sigmoid, sign, sin, sqrt, square, sub, tan, tanh,
    where,
)  # fmt: skip
from minigrad.api.creation import (
    FloatTensor, LongTensor, arange, as_tensor, empty, empty_like, eye, from_numpy, full, full_like,
    is_tensor, linspace, ones, ones_like, tensor, zeros, zeros_like,
)  # fmt: skip
from minigrad.api.indexing import gather, nonzero
from minigrad.api.ordering import argsort, bincount, histogram, sort, topk, unique
from minigrad.api.printing import set_printoptions
from minigrad.api.products import bmm, dot, einsum, matmul, mm, mv, outer
from minigrad.api.random import (
    Generator, bernoulli, get_rng_state, manual_seed, multinomial, normal, rand, rand_like, randint,
    randint_like, randn, randn_like, randperm, set_rng_state,
)  # fmt: skip
from minigrad.api.random import default_generator as _default_generator
from minigrad.api.reductions import (
    all, amax, amin, any, argmax, argmin, cumsum, log_softmax, logsumexp, max, mean, min, norm,
    prod, softmax, std, sum, var,
)  # fmt: skip
from minigrad.api.scattering import (
    index_add, index_select, masked_select, repeat_interleave, scatter, scatter_add,
)  # fmt: skip
from minigrad.api.shaping import (
    cat, chunk, diag, diagonal, flatten, flip, hstack, meshgrid, narrow, permute, reshape, roll,
    split, squeeze, stack, t, transpose, tril, triu, unbind, unflatten, unsqueeze, vstack,
)  # fmt: skip
from minigrad.api.tensor import Tensor
from minigrad.api.views import clone, detach
from minigrad.backends.choose import (
    backend, backends, get_backend, get_num_threads, set_backend, set_num_threads,
)  # fmt: skip
from minigrad.backends.choose import choose_default as _choose_default
from minigrad.compiler.jit import jit
from minigrad.compiler.program import Program, trace
from minigrad.core.grad_mode import (
    enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled,
)  # fmt: skip
from minigrad.core.spec import bool_ as bool
from minigrad.core.spec import bfloat16 as _bfloat16
from minigrad.core.spec import float32, float64, int32, int64, uint8
from minigrad.named_axes import Named, named, spec
from minigrad.scalar import Value
from minigrad.transforms import grad, hessian, jacfwd, jacrev, jvp, value_and_grad, vjp, vmap

if _typing.TYPE_CHECKING:
    from minigrad import (
        autograd, classroom, cluster, cuda, data, dense, distributed, models, nn, optim, scalar_nn,
        utils, viz,
    )  # fmt: skip
    from minigrad.batch_runner import BatchRunner
    from minigrad.checkpoint import load, save
    from minigrad.cuda import get_float32_matmul_precision, set_float32_matmul_precision
    from minigrad.custom import primitive
    from minigrad.gradient_report import compare_gradients
    from minigrad.interop import from_dlpack
    from minigrad.nn.stateless import functional_call
    from minigrad.profiler import profile

    bfloat16 = _bfloat16()

__all__ = [
    "BatchRunner", "FloatTensor", "Generator", "LongTensor", "Named", "Program", "Size", "Tensor",
    "Value", "abs", "add", "addcdiv", "addcmul", "all", "allclose", "amax", "amin", "any", "arange",
    "argmax", "argmin", "argsort", "as_tensor", "autograd", "backend", "backends", "bernoulli",
    "bfloat16", "bincount", "bmm", "bool", "cat", "ceil", "chunk", "clamp", "classroom", "clip",
    "clone", "cluster", "compare_gradients", "concat", "cos", "cuda", "cumsum", "data", "dense",
    "detach", "device", "diag", "diagonal", "distributed", "div", "dot", "double", "e", "einsum",
    "empty", "empty_like", "enable_grad", "eq", "equal", "erf", "exp", "expm1", "eye", "flatten",
    "flip", "float", "float32", "float64", "floor", "floor_divide", "from_dlpack", "from_numpy",
    "full", "full_like", "functional_call", "gather", "ge", "get_backend",
    "get_float32_matmul_precision", "get_num_threads", "get_rng_state", "grad", "gt", "hessian",
    "histogram", "hstack", "index_add", "index_select", "inf", "inference_mode", "int32", "int64",
    "is_grad_enabled", "is_tensor", "isclose", "isfinite", "isinf", "isnan", "jacfwd", "jacrev",
    "jit", "jvp", "le", "lerp", "linspace", "load", "log", "log1p", "log2", "log10", "log_softmax",
    "logical_and", "logical_not", "logical_or", "logsumexp", "long", "lt", "manual_seed",
    "masked_fill", "masked_select", "matmul", "max", "maximum", "mean", "meshgrid", "min",
    "minimum", "mm", "models", "mul", "multinomial", "mv", "named", "nan", "narrow", "ne", "neg",
    "nn", "no_grad", "nonzero", "norm", "normal", "ones", "ones_like", "optim", "outer", "permute",
    "pi", "pow", "primitive", "prod", "profile", "rand", "rand_like", "randint", "randint_like",
    "randn", "randn_like", "randperm", "reciprocal", "relu", "remainder", "repeat_interleave",
    "reshape", "roll", "round", "rsqrt", "save", "scalar_nn", "scatter", "scatter_add",
    "set_backend", "set_float32_matmul_precision", "set_grad_enabled", "set_num_threads",
    "set_printoptions", "set_rng_state", "sigmoid", "sign", "sin", "softmax", "sort", "spec",
    "split", "sqrt", "square", "squeeze", "stack", "std", "sub", "sum", "t", "tan", "tanh",
    "tensor", "topk", "trace", "transpose", "tril", "triu", "uint8", "unbind", "unflatten",
    "unique", "unsqueeze", "utils", "value_and_grad", "var", "viz", "vjp", "vmap", "vstack",
    "where", "zeros", "zeros_like",
]  # fmt: skip
__version__ = "0.1.0"

float, double, long = float32, float64, int64
Size, clip, concat = tuple, clamp, cat

# Loaded on first use, so that `import minigrad` stays quick.
_SUBMODULES = (
    "autograd", "classroom", "cluster", "cuda", "data", "dense", "distributed", "models", "nn",
    "optim", "scalar_nn", "utils", "viz",
)  # fmt: skip
_ELSEWHERE = {
    "BatchRunner": "batch_runner",
    "compare_gradients": "gradient_report",
    "from_dlpack": "interop",
    "functional_call": "nn.stateless",
    "get_float32_matmul_precision": "cuda",
    "load": "checkpoint",
    "primitive": "custom",
    "profile": "profiler",
    "save": "checkpoint",
    "set_float32_matmul_precision": "cuda",
}


def __getattr__(name: str) -> _typing.Any:
    if name == "bfloat16":
        return _bfloat16()
    if name in _SUBMODULES:
        return _importlib.import_module(f"minigrad.{name}")
    if name in _ELSEWHERE:
        return getattr(_importlib.import_module(f"minigrad.{_ELSEWHERE[name]}"), name)
    raise AttributeError(f"minigrad has no {name!r}: docs/api.md lists what it has")


_choose_default()
_default_generator()
if _os.environ.get("MINIGRAD_PROFILE", "0") not in ("", "0"):
    _importlib.import_module("minigrad.profiler").profile_until_exit()
if "IPython" in _sys.modules:
    _importlib.import_module("minigrad.viz.notebook").install()
