"""Multi-view training with a symmetric KL term."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from torch import Tensor

from ...errors import InputError
from ...models.tokenization import View
from ..augment import augment
from ..losses import symmetric_kl
from ..settings import ConsistencySettings
from .base import BaseTrainer

ViewFunction = Callable[[str], str]


class ConsistencyTrainer(BaseTrainer):
    """Makes a model's predictions agree across views of a snippet (equation 1 of Chauhan and Nur, 2026).

        loss = CE(original) + λ · SymKL(original, delexicalised) + λ/2 · SymKL(original, mixed)

    λ is `kl_weight`. `delexicalise` and `mixed_probability` turn the two views on, and `token_dropout` masks tokens of
    the original. All views of a batch go through the model in one pass.

    Args:
        views: Views of your own, as functions from text to text, in a list or by name. Each adds
            λ · SymKL(original, view) to the loss. They are used only in training, and are not saved.
        model, args, train_dataset, ...: As for `DetectionTrainer`.

    Example:
        >>> args = DetectionArguments("out", delexicalise=True, token_dropout=0.15)
        >>> ConsistencyTrainer(model=NAME, args=args, train_dataset=train, views={"tabs": str.expandtabs}).train()
    """

    settings: ClassVar[Any] = ConsistencySettings

    def __init__(
        self, *args: Any, views: Mapping[str, ViewFunction] | Sequence[ViewFunction] = (), **kwargs: Any
    ) -> None:
        functions = list(views.values() if isinstance(views, Mapping) else views)
        if not all(map(callable, functions)):
            raise InputError("`views` takes functions from text to text")
        names = views if isinstance(views, Mapping) else [f"view_{number}" for number in range(1, len(views) + 1)]
        self.own_views = dict(zip(names, functions, strict=True))
        super().__init__(*args, **kwargs)

    @property
    def train_views(self) -> dict[str, View]:
        built_in: dict[str, View] = {name: name for name in self.args.views}
        return built_in | self.own_views

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Tensor | None = None
    ) -> Any:
        if model.training:
            inputs = augment(inputs, self.classifier, self.args, self.state.global_step)
        loss, outputs = super().compute_loss(model, inputs, True, num_items_in_batch)
        original, *others = outputs.view_logits.unbind(1)
        for name, other in zip(list(self.train_views)[1:], others, strict=False):
            weight = self.args.kl_weight / 2 if name == "mixed" else self.args.kl_weight
            loss = loss + weight * self.step_mean(f"kl_{name}", symmetric_kl(original, other), num_items_in_batch)
        return (loss, outputs) if return_outputs else loss
