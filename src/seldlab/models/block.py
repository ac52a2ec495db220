"""One convolution block, with the papers' switches."""

from torch import Tensor, nn
from torch.nn import functional

from seldlab.models.convolution import KERNEL_SHAPES, ConvKind, Convolution
from seldlab.models.excitation import ResidualExcitation
from seldlab.models.gating import ActivationKind, ContextGate, GatedLinearUnit, Relu


class ConvBlock(nn.Module):
    """(batch, input, frame, bin) -> (batch, channel, frame / pool[0], bin / pool[1])."""

    def __init__(
        self,
        inputs: int,
        channels: int,
        *,
        conv: ConvKind,
        activation: ActivationKind,
        se_ratio: int | None,
        pool: tuple[int, int],
    ) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, channels, KERNEL_SHAPES[conv])
        self.activation: Relu | GatedLinearUnit | ContextGate
        match activation:
            case "relu":
                self.activation = Relu()
            case "glu":
                self.activation = GatedLinearUnit(Convolution(inputs, channels, KERNEL_SHAPES[conv]))
            case "context_gate":
                self.activation = ContextGate(channels)
        self.excitation = None if se_ratio is None else ResidualExcitation(inputs, channels, se_ratio)
        self.channels = channels
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        u = self.convolution(x)
        v = self.activation(x, u)
        y = v if self.excitation is None else self.excitation(x, v)
        return functional.max_pool2d(y, self.pool)


class OwnBlock(nn.Module):
    """A user's layers in place of the switches, pooled in the same way."""

    def __init__(self, inner: nn.Module, pool: tuple[int, int]) -> None:
        super().__init__()
        self.inner, self.pool = inner, pool

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(self.inner(x), self.pool)
