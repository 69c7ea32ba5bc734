"""The classification heads, each over one pooled vector."""

from torch import Tensor, nn
from transformers import initialization as init


class LinearHead(nn.Sequential):
    """UCSC's head."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(nn.Linear(width, classes))

    def initialise(self, layer: nn.Linear) -> None:
        init.normal_(layer.weight, std=0.02)
        init.zeros_(layer.bias)


class MlpHead(nn.Sequential):
    """Omega's configuration A."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(
            *(nn.Linear(width, 256), nn.ReLU(), nn.Dropout(0.3)),
            *(nn.Linear(256, 64), nn.ReLU(), nn.Dropout(0.3)),
            nn.Linear(64, classes),
        )

    def initialise(self, layer: nn.Linear) -> None:
        init.xavier_uniform_(layer.weight)
        init.zeros_(layer.bias)


def _block(inputs: int, outputs: int, dropout: float) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.GELU(), nn.Dropout(dropout)]


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class ResidualHead(nn.Sequential):
    """Omega's configuration B."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(
            _Residual(*_block(width, width, 0.3)),
            *_block(width, 512, 0.3),
            *_block(512, 256, 0.3),
            *_block(256, 64, 0.15),
            nn.Linear(64, classes),
        )

    def initialise(self, layer: nn.Linear) -> None:
        bound = layer.in_features**-0.5  # the paper is silent, so PyTorch's default
        init.uniform_(layer.weight, -bound, bound)
        init.uniform_(layer.bias, -bound, bound)


class SurpriseHead(nn.Sequential):
    """A logistic regression on a language model's surprise. It is fitted alone, and not by the trainer's steps."""

    def __init__(self, classes: int) -> None:
        super().__init__(nn.Linear(1, classes))

    def initialise(self, layer: nn.Linear) -> None:
        init.zeros_(layer.weight)
        init.zeros_(layer.bias)


HEADS = {"linear": LinearHead, "mlp": MlpHead, "residual": ResidualHead}
