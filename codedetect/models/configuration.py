"""What a checkpoint stores about its model. How it reads text is stored with its tokenizer."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

FORMAT_VERSION = 1


class CodeDetectConfig(PreTrainedConfig):
    model_type = "codedetect"
    sub_configs: ClassVar = {"encoder_config": AutoConfig}

    encoder_config: Any = None  # None for a model without an encoder
    format_version: int = FORMAT_VERSION
    head: str = "linear"  # linear, mlp or residual
    pooling: str = "first"  # first, mean, last or surprise
    trainable_layers: int | None = None  # how many of the encoder's last layers train; None is the whole encoder
    windows: bool = False  # whether a row's sequences are consecutive windows of one text, and not views of it
    max_sequences: int | None = None  # how many of those a row can have when predicting
    max_sequence_length: int = 512
    style_measures: int = 0
    ngram_order: int = 0
    class_prior: list[float] | None = None  # the class mix that the probabilities assume
    precision: str = "auto"  # of `Detector` and the commands: auto, float32, bf16 or fp16

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"this checkpoint has format {self.format_version}, and this release reads up to {FORMAT_VERSION}: "
                "upgrade codedetect"
            )
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        super().__post_init__(**kwargs)
        self.auto_map = {
            "AutoConfig": "configuration.CodeDetectConfig",
            "AutoModelForSequenceClassification": "modeling.CodeDetectModel",
        }

    @property
    def reads_surprise(self) -> bool:
        return self.encoder_config is not None and self.pooling == "surprise"

    @property
    def sequences_per_row(self) -> int:
        """A checkpoint from before 0.3.0 does not record it, and gets the most that any recipe used."""
        return self.max_sequences or (64 if self.windows else 3)
