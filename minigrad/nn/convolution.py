"""Layers that slide a window: convolutions, which have weights, and pooling, which has none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from minigrad.api.tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.functional.checks import Sizes, refuse, sizes
from minigrad.nn.functional.convolution import padding_sides
from minigrad.nn.layers import Affine
from minigrad.nn.module import Module


class _Convolution(Affine):
    _axes: ClassVar[int]
    _function: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: str | Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide in_channels={in_channels} "
                f"and out_channels={out_channels}"
            )
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(
                f"padding_mode must be zeros, reflect, replicate or circular, not {padding_mode!r}"
            )
        kernel = sizes("kernel_size", kernel_size, self._axes)
        super().__init__((out_channels, in_channels // groups, *kernel), bias, device, dtype)
        self.in_channels, self.out_channels, self.kernel_size = in_channels, out_channels, kernel
        self.stride = sizes("stride", stride, self._axes)
        self.padding = (
            padding if isinstance(padding, str) else sizes("padding", padding, self._axes)
        )
        self.dilation = sizes("dilation", dilation, self._axes)
        self.groups, self.padding_mode = groups, padding_mode
        self._sides()  # a bad padding is refused now, not at the first call
        self.reset_parameters()

    def _sides(self) -> tuple[int, ...]:
        return padding_sides(self.padding, self.kernel_size, self.stride, self.dilation)

    def forward(self, input: Tensor) -> Tensor:
        """[N, in_channels, ...] -> [N, out_channels, ...]. The axis N may be left out."""
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._sides(), self.padding_mode), 0
        return self._function(
            input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups
        )

    def extra_repr(self) -> str:
        usual = {"padding": (0,) * self._axes, "dilation": (1,) * self._axes, "groups": 1}
        unusual = [name for name, value in usual.items() if getattr(self, name) != value]
        names = ("kernel_size", "stride", *unusual)
        parts = [f"{name}={getattr(self, name)}" for name in names]
        parts += ["bias=False"] * (self.bias is None)
        parts += [f"padding_mode={self.padding_mode}"] * (self.padding_mode != "zeros")
        return f"{self.in_channels}, {self.out_channels}, {', '.join(parts)}"


class Conv1d(_Convolution):
    """Learned filters that slide along sequences [N, C, L]."""

    _axes, _function = 1, staticmethod(F.conv1d)


class Conv2d(_Convolution):
    """Learned filters that slide over images [N, C, H, W]."""

    _axes, _function = 2, staticmethod(F.conv2d)


class _Pooling(Module):
    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size, self.padding, self.ceil_mode = kernel_size, padding, ceil_mode
        self.stride = kernel_size if stride is None else stride

    def extra_repr(self) -> str:
        return self._settings("kernel_size", "stride", "padding")


class MaxPool2d(_Pooling):
    """Shrink images by keeping the largest value of each window."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        refuse("MaxPool2d", return_indices=return_indices)
        self.dilation = dilation

    def forward(self, input: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, about H / stride, about W / stride]"""
        return F.max_pool2d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, {self._settings('dilation', 'ceil_mode')}"


class AvgPool2d(_Pooling):
    """Shrink images by taking the mean of each window."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, about H / stride, about W / stride]"""
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class AdaptiveAvgPool2d(Module):
    """Average images of any size down to `output_size`. With 1, one number for each channel."""

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        """[N, C, H, W] -> [N, C, *output_size]"""
        return F.adaptive_avg_pool2d(input, self.output_size)

    def extra_repr(self) -> str:
        return self._settings("output_size")
