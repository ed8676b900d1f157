"""Attention, and its form with several heads: project, cut into heads, attend, join, project."""

from __future__ import annotations

import functools
import math
from typing import Any

from minigrad.api.arguments import check_tensor, floating
from minigrad.api.autocast import casts_down
from minigrad.api.creation import zeros_like
from minigrad.api.random import next_key
from minigrad.api.shaping import cat
from minigrad.api.tensor import Tensor
from minigrad.core.errors import ShapeError
from minigrad.core.spec import Shape, Spec, bool_, broadcast_shapes
from minigrad.nn.functional.checks import check_floats, check_fraction, optional
from minigrad.nn.functional.layers import dropout, fitting, linear
from minigrad.nn.functional.padding import pad
from minigrad.ops.attention import attention, swap_heads
from minigrad.ops.linear import filled, merged, moved, reshape, reshaped, stretched


def _shared_heads(x: Tensor, q: Tensor) -> Tensor:
    """Repeat each head of `x` for the group of query heads that it serves."""
    if min(x.ndim, q.ndim) < 3 or not x.shape[-3] or q.shape[-3] % x.shape[-3]:
        raise ShapeError(f"attention: the heads of {x.shape} do not divide those of {q.shape}")
    heads, rest = x.shape[:-2], x.shape[-2:]
    spread = reshape(x, shape=(*heads, 1, *rest))
    return merged(stretched(spread, (*heads, q.shape[-3] // heads[-1], *rest)), x.ndim - 3)


@functools.lru_cache(maxsize=1024)
def _sizes(q: Shape, k: Shape, v: Shape) -> tuple[Shape, Shape, Shape]:
    """The leading axes, (L, S) and (E, V)."""
    if min(map(len, (q, k, v))) < 2 or (q[-1], k[-2]) != (k[-1], v[-2]):
        raise ShapeError(
            "attention takes query [..., L, E], key [..., S, E] and value [..., S, V], "
            f"not shapes {q}, {k} and {v}"
        )
    return broadcast_shapes("attention", q[:-2], k[:-2], v[:-2]), (q[-2], k[-2]), (q[-1], v[-1])


@casts_down("cpu", "cuda")
def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None,
    dropout_p: float = 0.0, is_causal: bool = False, *, scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """softmax(query @ key.T / sqrt(E) + mask) @ value.

    A bool mask is True where a query may look; a float mask is added. With `is_causal`, position i
    sees positions up to i. A query that may see nothing gives zeros.
    """
    q, k, v = (check_tensor("attention", x) for x in (query, key, value))
    if enable_gqa:
        k, v = _shared_heads(k, q), _shared_heads(v, q)
    mask, p = optional("attention", attn_mask), float(check_fraction("dropout_p", dropout_p))
    check_floats("attention", q, k, v, None if mask is None or mask.dtype == bool_ else mask)
    lead, size, (width, value_width) = _sizes(q._cell.shape, k._cell.shape, v._cell.shape)
    heads = lead if len(lead) > 1 else (*lead, 1)  # [N, L, E] is a batch with one head

    def laid_out(x: Tensor, *last: int) -> Tensor:
        return reshaped(stretched(x, (*lead, *last)), (*heads, *last))

    operands = [swap_heads(laid_out(x, *x._cell.shape[-2:])) for x in (q, k, v)]
    if mask is not None:
        fitting("attention: the mask", mask, (*lead, *size))
        if mask.dtype == bool_:
            mask = filled(Spec((), q.dtype, mask.device), 0).where(mask, -math.inf)
        operands.append(laid_out(mask if mask.ndim else mask.to(q.device), *size))
    if p:
        operands.append(next_key().to(q.device))
    scale = max(width, 1) ** -0.5 if scale is None else float(scale)
    y, _ = attention(*operands, scale=scale, is_causal=bool(is_causal), p=p)
    return reshaped(swap_heads(y), (*lead, size[0], value_width))


def _penalty(role: str, mask: Tensor, like: Tensor, *shapes: Shape) -> Tensor:
    """What a mask adds to the scores. Here True means "may not look"."""
    if check_tensor(role, mask).shape not in shapes:
        raise ShapeError(f"{role} has shape {mask.shape}, not {' or '.join(map(str, shapes))}")
    if mask.dtype != bool_:
        return floating(role, mask).to(like.dtype)
    return zeros_like(mask, dtype=like.dtype).masked_fill(mask, -math.inf)


def multi_head_attention_forward(
    query: Tensor, key: Tensor, value: Tensor, embed_dim_to_check: int, num_heads: int,
    in_proj_weight: Tensor | None, in_proj_bias: Tensor | None, bias_k: Tensor | None,
    bias_v: Tensor | None, add_zero_attn: bool, dropout_p: float, out_proj_weight: Tensor,
    out_proj_bias: Tensor | None, training: bool = True, key_padding_mask: Tensor | None = None,
    need_weights: bool = True, attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False, q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None, v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None, static_v: Tensor | None = None,
    average_attn_weights: bool = True, is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:  # fmt: skip
    """Queries [L, N, E] look at keys and values [S, N, ...]. Returns [L, N, E], and the weights."""
    inputs = [check_tensor("attention", x) for x in (query, key, value)]
    is_fitting = query.shape[1:-1] == key.shape[1:-1] and key.shape[:-1] == value.shape[:-1]
    if query.ndim not in (2, 3) or query.shape[-1] != embed_dim_to_check or not is_fitting:
        raise ShapeError(
            f"attention takes query [L, N, {embed_dim_to_check}], and key and value [S, N, ...] "
            f"(is batch_first as meant?), not {query.shape}, {key.shape} and {value.shape}"
        )
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal only describes attn_mask, which must be given too")
    weights: Any = (q_proj_weight, k_proj_weight, v_proj_weight)
    if in_proj_weight is not None and not use_separate_proj_weight:
        weights = in_proj_weight.chunk(3)
    biases = [None] * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
    q, k, v = map(linear, inputs, weights, biases)
    if bias_k is not None and bias_v is not None:  # one more key and value, which are learned
        k, v = (
            cat([x, b.flatten().expand(1, *x.shape[1:])]) for x, b in [(k, bias_k), (v, bias_v)]
        )
    q, k, v = (moved(x.unflatten(-1, (num_heads, -1)), 0, x.ndim - 1) for x in (q, k, v))
    batch, heads = q.shape[:-3], q.shape[:-2]  # each is now [N, heads, L or S, E / heads]
    k, v = (x if s is None else s.unflatten(0, heads) for x, s in [(k, static_k), (v, static_v)])
    size = len(query), k.shape[-2] - (bias_k is not None)
    if add_zero_attn:
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))

    mask = None
    if attn_mask is not None:
        mask = _penalty("attn_mask", attn_mask, q, size, (math.prod(heads), *size))
        mask = mask.unflatten(0, heads) if mask.ndim == 3 else mask
    if key_padding_mask is not None:
        padding = _penalty("key_padding_mask", key_padding_mask, q, (*batch, size[1]))
        mask = padding[..., None, None, :] + (0 if mask is None else mask)
    if mask is not None and k.shape[-2] > size[1]:
        mask = pad(mask, (0, k.shape[-2] - size[1]))

    shares = None
    if need_weights:
        scores = q @ k.mT * q.shape[-1] ** -0.5
        shares = dropout(
            (scores if mask is None else scores + mask).softmax(-1), dropout_p, training
        )
        y, shares = shares.to(v.dtype) @ v, shares.mean(-3) if average_attn_weights else shares
    else:
        y = scaled_dot_product_attention(q, k, v, mask, dropout_p * training)
    return linear(moved(y, y.ndim - 2, 0).flatten(-2), out_proj_weight, out_proj_bias), shares
