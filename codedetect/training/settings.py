"""The settings that codedetect adds to `TrainingArguments`, grouped by the part that implements them."""

from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, Literal

from ..data.arguments import option
from ..errors import InputError
from ..recipes import CODEBERT
from ..runtime.precision import DTYPES
from ..text.style import GROUPS, MEASURES


def _names(flag: str, value: str, known: list[str]) -> list[str]:
    """Read a comma-separated choice, and return it in the order of `known`."""
    chosen = {"all": known, "none": []}.get(value, value.split(","))
    if not set(chosen) <= set(known):
        raise InputError(f"--{flag} takes all, none, or some of {','.join(known)}; not {value!r}")
    return [name for name in known if name in chosen]


def changed_settings(args: Any, group: Any) -> list[str]:
    """The names in a group whose values in `args` are not the defaults."""
    return [field.name for field in fields(group) if getattr(args, field.name) != field.default]


# The settings that change how a model predicts, so that a stock checkpoint cannot have them.
NEED_OUR_CODE = ("pooling", "truncation", "prefix", "ensemble", "mode_token", "windows", "style", "ngrams")


@dataclass
class ModelSettings:
    """The model"""

    model_name_or_path: str = option(CODEBERT, "The backbone (a Hub ID or a folder), a finished run, or `none`.")
    encoder_layers: int | None = option(None, "Keep only the backbone's first N layers; with 0, only its tokenizer.")
    trainable_layers: int = option(-1, "Train only the last N layers: 0 freezes the encoder, -1 trains all of it.")
    head: Literal["linear", "mlp", "residual", "stock"] = option("linear", "stock is the backbone's own classifier.")
    pooling: Literal["auto", "first", "mean", "last", "surprise"] = option(
        "auto", "auto is the first token, or a decoder's last. surprise is a frozen language model's mean loss."
    )
    max_length: int = option(512, "Tokens per view, special tokens included.")
    truncation: Literal["start", "first_last"] = option("start", "Which tokens of a long snippet stay.")
    prefix: bool = option(False, "Start each view with the structural prefix.")
    ensemble: bool = option(False, "Predict with the mean of the views' logits.")
    mode_token: str | None = option(None, "UniXcoder's own framing: pass '<encoder-only>'.")
    windows: int = option(1, "Read a long snippet in up to this many windows of --max_length.")
    lora_rank: int = option(0, "Train low-rank adapters of this rank in place of the encoder's weights.")
    style: str = option("none", f"Add style measures: all, none, or some of {', '.join(GROUPS)}, or single measures.")
    ngrams: int = option(0, "Add token n-grams up to this length.")
    surface_l2: float = option(1e-4, "The L2 penalty on the style and n-gram weights.")

    @property
    def style_measures(self) -> tuple[str, ...]:
        words = {word.strip() for word in self.style.split(",")} - {"none", ""}
        if unknown := sorted(words - {"all", *GROUPS, *MEASURES}):
            near = get_close_matches(unknown[0], [*GROUPS, *MEASURES], 1)
            raise InputError(
                f"--style has no {unknown[0]!r}{f' (did you mean {near[0]}?)' if near else ''}. It takes all, none, "
                f"single measures such as blank_share, and the groups {', '.join(GROUPS)}"
            )
        return tuple(name for group in GROUPS for name in GROUPS[group] if words & {"all", group, name})


@dataclass
class ClassWeightSettings:
    """Class weights and other losses for rare classes"""

    class_weights: Literal["none", "balanced", "sqrt", "effective"] = option(
        "none", "balanced is N / (classes x rows of the class)."
    )
    focal_gamma: float = option(0.0, "The focal loss's exponent; 0 is cross-entropy.")
    logit_adjustment: float = option(0.0, "Add this many times the log class prior to the logits, in the loss only.")
    balanced_sampling: bool = option(False, "Draw each class equally often, with replacement.")
    contrastive_weight: float = option(0.0, "The weight of a supervised contrastive term on the pooled features.")
    contrastive_temperature: float = option(0.1, "That term's temperature.")
    balance: str = option("none", "Weight rows so that these do not predict the label: language, length, or both.")

    @property
    def strata(self) -> list[str]:
        return _names("balance", self.balance, ["language", "length"])


@dataclass
class ConsistencySettings:
    """Views and their consistency"""

    delexicalise: bool = option(False, "Add the delexicalised view.")
    mixed_probability: float = option(0.0, "How often the mixed view gets its comment lines in training; 0 drops it.")
    kl_weight: float = option(0.5, "Lambda, the weight of the symmetric KL terms.")
    token_dropout: float = option(0.0, "The share of the original view's tokens that are masked in training.")

    @property
    def views(self) -> tuple[str, ...]:
        return ("original", *["delexicalised"] * self.delexicalise, *["mixed"] * (self.mixed_probability > 0))


@dataclass
class RateSettings:
    """Learning rates"""

    head_learning_rate: float | None = option(None, "The head's own peak rate; by default --learning_rate.")
    surface_learning_rate: float = option(0.05, "The peak rate of the style and n-gram weights.")
    one_cycle: bool = option(False, "Linear warm-up, then cosine, between OneCycleLR's floors.")


@dataclass
class RunSettings:
    """Running"""

    batch_size: int | None = option(None, "The rows of one optimiser step, divided among the processes.")
    min_steps: int = option(0, "Add epochs until a run has this many steps.")
    precision: str | None = option(None, "auto is the fastest that the hardware has.", choices=("auto", *DTYPES))
    max_step_tokens: int | None = option(None, "Cut a larger batch into micro-batches; the gradient is the same.")
    save_minutes: float | None = option(None, "Save a checkpoint this often, besides any that --save_steps asks for.")
    early_stopping_patience: int | None = option(None, "Stop after this many evaluations without a new best.")
    score_stripped: bool = option(False, "Also score the test split without leading and trailing white space.")
    overwrite_output_dir: bool = option(False, "Replace the run in --output_dir, once the new one has finished.")
