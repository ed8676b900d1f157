"""PyTorch's `autograd` namespace: gradients as values, rules of one's own, and checks on them."""

from minigrad.api.gradients import grad
from minigrad.autograd.anomaly import detect_anomaly
from minigrad.autograd.checking import GradcheckError, gradcheck, gradgradcheck
from minigrad.autograd.function import Function

__all__ = ["Function", "GradcheckError", "detect_anomaly", "grad", "gradcheck", "gradgradcheck"]
