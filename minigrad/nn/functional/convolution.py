"""Convolution, pooling and padding.

The primitives know only batches of images [N, C, H, W]. A single image is a batch of one, and a
sequence is an image of height 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from minigrad.api.arguments import check_tensor, constant, fill_number, integers
from minigrad.api.creation import ones
from minigrad.api.shaping import cat
from minigrad.api.tensor import Tensor
from minigrad.compiler.composite import composite, in_float32
from minigrad.core.errors import ShapeError
from minigrad.core.spec import Array, Shape, Spec, bool_
from minigrad.nn.functional.checks import Sizes, check_floats, check_shape, optional, refuse, sizes
from minigrad.ops.convolution import Window, conv, max_pool
from minigrad.ops.indexing import gather
from minigrad.ops.linear import along, filled, reshape, reshaped, slice_, unslice

# Padding


def _pad_with_constant(x: Tensor, sides: list[Shape], value: float) -> Tensor:
    kept = tuple(
        range(max(-left, 0), n - max(-right, 0))
        for n, (left, right) in zip(x.shape, sides, strict=True)
    )
    if any(part.start > part.stop for part in kept):
        raise ShapeError(f"pad: negative padding would take more than all of shape {x.shape}")
    shape = tuple(n + sum(side) for n, side in zip(x.shape, sides, strict=True))
    places = tuple(
        range(max(left, 0), max(left, 0) + len(part))
        for part, (left, _) in zip(kept, sides, strict=True)
    )
    x = x if tuple(map(len, kept)) == x.shape else slice_(x, ranges=kept)
    y = unslice(x, ranges=places, shape=shape)
    if value == 0:
        return y
    inside = unslice(filled(Spec(x.shape, bool_, x.device), 1), ranges=places, shape=shape)
    return y.where(inside, fill_number("pad", value, x.dtype))


def _pad_from_inside(x: Tensor, axis: int, left: int, right: int, mode: str) -> Tensor:
    """Each place of the result is a copy of a place in x, so this is a gather."""
    n = x.shape[axis]
    most = {"reflect": n - 1, "circular": n, "replicate": math.inf}[mode]
    if max(left, right) > most or n == 0 or n + left + right < 1:
        raise ShapeError(f"pad: cannot {mode} by {(left, right)} on dim {axis} of shape {x.shape}")
    i = np.arange(-left, n + right, dtype=np.int64)
    if mode == "circular":  # what negative padding cuts off does not come round again
        first, length = max(-left, 0), n + min(left, 0) + min(right, 0)
        source = first + (i - first) % max(length, 1)
    else:
        source = n - 1 - abs(n - 1 - abs(i)) if mode == "reflect" else i.clip(0, n - 1)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    index = constant(np.tile(source, (math.prod(before), 1)), x.device)
    y = gather(reshape(x, shape=(math.prod(before), n, math.prod(after))), index)
    return reshape(y, shape=(*before, len(source), *after))


@composite
def _pad(x: Tensor, *, amounts: Shape, mode: str, value: float) -> Tensor:
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ShapeError(f"pad: {amounts} is not a pair for each of the last axes of {x.shape}")
    sides = [amounts[2 * k : 2 * k + 2] or (0, 0) for k in reversed(range(x.ndim))]
    if mode == "constant":
        return _pad_with_constant(x, sides, value)
    if mode not in ("reflect", "replicate", "circular"):
        raise ValueError(
            f"pad: mode must be constant, reflect, replicate or circular, not {mode!r}"
        )
    if value != 0:
        raise ValueError(f"pad: mode {mode!r} takes no value")
    for axis, (left, right) in enumerate(sides):
        x = _pad_from_inside(x, axis, left, right, mode) if left or right else x
    return x.clone()


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | Tensor | None = None
) -> Tensor:
    """Lengthen the last axes: `pad` is (left, right, top, bottom, ...). Negative amounts crop."""
    number = value.item() if isinstance(value, Tensor) else value or 0
    return _pad(check_tensor("pad", input), amounts=integers([pad]), mode=mode, value=number)


# Convolution


def _check_images(name: str, x: Tensor, axes: int) -> None:
    if x.ndim - axes not in (1, 2):
        layout = "C, H, W" if axes == 2 else "C, L"
        raise ShapeError(f"{name} takes [N, {layout}] or [{layout}], not shape {x.shape}")


def padding_sides(padding: str | Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Shape:
    """A convolution's padding, in the order that `pad` takes. "same" puts an odd one at the end."""
    if not isinstance(padding, str):
        totals = [2 * p for p in padding]
    elif padding == "valid" or (padding == "same" and set(stride) == {1}):
        totals = [d * (k - 1) * (padding == "same") for k, d in zip(kernel, dilation, strict=True)]
    else:
        raise ValueError(
            f"padding must be numbers, 'valid', or 'same' with stride 1, "
            f"not {padding!r} with stride {stride}"
        )
    return tuple(side for total in reversed(totals) for side in (total // 2, total - total // 2))


@composite
def _convolution(
    x: Tensor,
    w: Tensor,
    b: Tensor | None,
    *,
    stride: Shape,
    padding: str | Shape,
    dilation: Shape,
    groups: int,
) -> Tensor:
    axes = len(stride)
    name = f"conv{axes}d"
    check_floats(name, x, w, b)
    _check_images(name, x, axes)
    if w.ndim != axes + 2 or groups < 1 or len(w) % groups:
        raise ShapeError(f"{name}: a weight of shape {w.shape} is not {groups} group(s) of filters")
    if x.shape[-axes - 1] != w.shape[1] * groups:
        raise ShapeError(
            f"{name}: an input of shape {x.shape} has {x.shape[-axes - 1]} channel(s), but a "
            f"weight of shape {w.shape} in {groups} group(s) expects {w.shape[1] * groups}"
        )
    check_shape(name, w.shape[:1], bias=b)
    sides = padding_sides(padding, w.shape[2:], stride, dilation)
    if sides[::2] != sides[1::2]:
        x, sides = pad(x, sides), (0,) * len(sides)
    batch, height = x.shape[: -axes - 1], (1,) * (2 - axes)
    images = reshaped(x, (math.prod(batch), x.shape[-axes - 1], *height, *x.shape[-axes:]))
    filters = reshaped(w, w.shape[:2] + height + w.shape[2:])
    margins = (0,) * len(height) + sides[::-2]
    window = Window.over(
        images.shape[2:], filters.shape[2:], height + stride, margins, height + dilation
    )
    y = conv(images, filters, window=window, groups=groups)
    y = y if b is None else y + reshape(b, shape=(len(b), 1, 1))
    return reshaped(y, (*batch, len(w), *window.output[-axes:]))


def _convolve(
    axes: int,
    x: Tensor,
    w: Tensor,
    b: Tensor | None,
    stride: Sizes,
    padding: str | Sizes,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    return _convolution(
        check_tensor("convolution", x),
        check_tensor("convolution", w),
        optional("convolution", b),
        stride=sizes("stride", stride, axes),
        padding=padding if isinstance(padding, str) else sizes("padding", padding, axes),
        dilation=sizes("dilation", dilation, axes),
        groups=groups,
    )


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: str | Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters [O, C / groups, K] along sequences [N, C, L]."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: str | Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters [O, C / groups, KH, KW] over images [N, C, H, W]."""
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


# Pooling


def _pool_settings(
    kernel: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes
) -> tuple[Shape, ...]:
    return (
        sizes("kernel_size", kernel, 2),
        sizes("stride", kernel if stride is None else stride, 2),
        sizes("padding", padding, 2),
        sizes("dilation", dilation, 2),
    )


def _pool_window(name: str, x: Tensor, settings: tuple[Shape, ...], ceil: bool) -> Window:
    check_floats(name, x)
    _check_images(name, x, 2)
    kernel, stride, padding, dilation = settings
    if any(2 * p > k for p, k in zip(padding, kernel, strict=True)):
        raise ShapeError(f"{name}: padding {padding} is more than half of the kernel {kernel}")
    return Window.over(x.shape[-2:], kernel, stride, padding, dilation, ceil)


@composite
def _max_pool2d(x: Tensor, *, settings: tuple[Shape, ...], ceil: bool) -> Tensor:
    window = _pool_window("max_pool2d", x, settings, ceil)
    return max_pool(x, x, window=window)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The largest value in each window. The stride is the kernel size unless given."""
    refuse("max_pool2d", return_indices=return_indices)
    settings = _pool_settings(kernel_size, stride, padding, dilation)
    return _max_pool2d(check_tensor("max_pool2d", input), settings=settings, ceil=bool(ceil_mode))


def _cells_counted(window: Window, with_padding: bool) -> Array:
    """For each window, how many of its cells lie on the image, or on the padded image."""
    counts = []
    for n, k, s, p, _, places in zip(*window, strict=True):
        start, margin = np.arange(places) * s - p, p * with_padding
        counts.append(np.minimum(start + k, n + margin) - np.maximum(start, -margin))
    return np.outer(*counts)


@composite
@in_float32
def _avg_pool2d(
    x: Tensor, *, settings: tuple[Shape, ...], ceil: bool, with_padding: bool, divisor: int | None
) -> Tensor:
    window = _pool_window("avg_pool2d", x, settings, ceil)
    if divisor == 0:
        raise ValueError("avg_pool2d: divisor_override cannot be 0")
    planes = reshaped(x, (math.prod(x.shape[:-2]), 1, *window.image))
    box = ones(1, 1, *window.kernel, dtype=x.dtype, device=x.device)
    sums = reshaped(conv(planes, box, window=window, groups=1), x.shape[:-2] + window.output)
    if divisor is not None:
        return sums / divisor
    return sums / constant(_cells_counted(window, with_padding).astype(x.dtype), x.device)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window. The stride is the kernel size unless given."""
    return _avg_pool2d(
        check_tensor("avg_pool2d", input),
        settings=_pool_settings(kernel_size, stride, padding, 1),
        ceil=bool(ceil_mode),
        with_padding=bool(count_include_pad),
        divisor=divisor_override,
    )


@composite
@in_float32
def _adaptive_avg_pool2d(x: Tensor, *, wanted: tuple[int | None, ...]) -> Tensor:
    check_floats("adaptive_avg_pool2d", x)
    _check_images("adaptive_avg_pool2d", x, 2)
    for axis, size in enumerate(wanted, start=x.ndim - 2):
        n = x.shape[axis]
        m = n if size is None else size
        if min(n, m) < 1:
            raise ShapeError(f"adaptive_avg_pool2d cannot make {m} cells of a side of length {n}")
        # Cell i covers floor(i n / m) up to ceil((i + 1) n / m), so neighbours may overlap.
        cells = [range(i * n // m, math.ceil((i + 1) * n / m)) for i in range(m)]
        x = cat([slice_(x, ranges=along(x.shape, axis, c)).mean(axis, True) for c in cells], axis)
    return x


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The mean of each cell of a grid of `output_size` over the images. None keeps a side."""
    wanted = tuple(output_size) if isinstance(output_size, Sequence) else (output_size,) * 2
    if len(wanted) != 2:
        raise ValueError(f"output_size must be a whole number or 2 of them, not {output_size!r}")
    return _adaptive_avg_pool2d(check_tensor("adaptive_avg_pool2d", input), wanted=wanted)
