"""Building a model and its tokenizer from a pretrained backbone, or from a finished run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers, processors
from tokenizers.models import BPE
from torch import nn
from transformers import AutoModel, AutoModelForSequenceClassification, TokenizersBackend

from ..errors import InputError, examples
from ..hub.reach import is_local_model
from ..models import CodeDetectConfig, CodeDetectModel, CodeDetectTokenizer, Encoding
from ..recipes import NO_BACKBONE
from ..runtime.classifiers import usable_positions
from ..runtime.loading import load_classifier, load_config, load_tokenizer, load_weights, loading
from .arguments import DetectionArguments
from .continuing import inherit_weights
from .lora import add_adapters

FLAG = "--model_name_or_path"


def _byte_tokenizer() -> TokenizersBackend:
    symbols = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    return TokenizersBackend(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")


def _keep_layers(config: Any, layers: int | None) -> None:
    if layers:
        if not 0 < layers <= config.num_hidden_layers:
            raise ValueError(f"--encoder_layers must be from 0 to {config.num_hidden_layers}")
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]


def _load_backbone(name: str, config: Any, args: DetectionArguments, facts: dict[str, Any], **where: Any) -> Any:
    """Load the bare encoder or, under `--head stock`, the backbone with its own classifier."""
    _keep_layers(config, args.encoder_layers)
    if args.head != "stock":
        model, missing = load_weights(AutoModel, name, config, **where)
    else:
        has_other_labels = config.id2label != facts["id2label"]
        config.update(facts)
        model, missing = load_weights(
            AutoModelForSequenceClassification, name, config, ignore_mismatched_sizes=True, **where
        )
        missing = [key for key in missing if key.startswith(f"{model.base_model_prefix}.")]
        last = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
        if has_other_labels:  # a classifier of as many other labels would have kept its weights
            nn.init.normal_(last.weight, std=0.02)
    if missing := [key for key in missing if "pooler." not in key]:
        raise ValueError(f"it lacks weights, such as {examples(missing, 1)}")
    model.config.name_or_path, model.config.use_cache = "", False
    return model


def _check_fit(args: DetectionArguments, backbone: Any, tokenizer: Any) -> None:
    positions = (backbone and usable_positions(backbone.config)) or max(args.max_length, 8)
    if not 8 <= args.max_length <= positions:
        raise InputError(f"--max_length must be from 8 to {positions} for this backbone, not {args.max_length}")
    if args.mode_token and args.mode_token not in tokenizer.get_vocab():
        raise InputError(f"the backbone's vocabulary has no {args.mode_token!r}: leave out --mode_token")


def _earlier_encoder(earlier: Any, args: DetectionArguments) -> Any:
    layers = earlier.encoder.config.num_hidden_layers if earlier.encoder is not None else 0
    if args.head == "stock" or args.encoder_layers not in (0, layers, None if layers else 0):
        raise InputError(
            f"that run has {layers} layers and a head of ours: leave out --encoder_layers and --head stock"
        )
    return earlier.encoder.requires_grad_(True) if args.encoder_layers != 0 else None


def _wrap(
    args: DetectionArguments, encoder: Any, tokenizer: Any, facts: dict[str, Any], clean: bool
) -> tuple[CodeDetectModel, CodeDetectTokenizer]:
    is_causal = encoder is not None and any(getattr(module, "is_causal", False) for module in encoder.modules())
    if is_causal and args.pooling == "first":
        raise InputError("a decoder's first token sees nothing of the snippet: pass --pooling last or mean")
    if args.pooling == "surprise" and not (is_causal and getattr(encoder.config, "tie_word_embeddings", False)):
        raise InputError(
            "--pooling surprise needs a causal language model whose output layer is tied to its embeddings"
        )
    is_ours = isinstance(tokenizer, CodeDetectTokenizer)
    encoding = Encoding(
        **{
            name: getattr(args, name) for name in ("max_length", "truncation", "prefix", "views", "ensemble", "windows")
        },
        mode_token=args.mode_token,
        end_token=tokenizer.encoding.end_token if is_ours else is_causal or not tokenizer("").input_ids,
        style=args.style_measures,
        clean=clean or (is_ours and bool(tokenizer.encoding.clean)),
    )
    freezes = encoder is not None and args.trainable_layers >= 0 and not args.lora_rank
    config = CodeDetectConfig(
        encoder_config=encoder and encoder.config,
        attn_implementation=encoder and encoder.config._attn_implementation,  # or nesting would reset it
        **{name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")},
        head=args.head,
        pooling={"auto": "last" if is_causal else "first"}.get(args.pooling, args.pooling),
        trainable_layers=args.trainable_layers if freezes else None,
        windows=args.windows > 1,
        max_sequences=args.windows * len(encoding.prediction_views),
        max_sequence_length=args.max_length,
        style_measures=len(args.style_measures),
        ngram_order=args.ngrams,
        **facts,
    )
    return CodeDetectModel(config, encoder), CodeDetectTokenizer.wrap(tokenizer, encoding)


def build(
    args: DetectionArguments, labels: Sequence[str], tokenizer: Any = None, clean: bool = False
) -> tuple[Any, Any]:
    """Build the model that `args` describe.

    Args:
        args: Their `model_name_or_path` names the backbone, or a finished run to go on from.
        labels: The names of the classes, in order.
        tokenizer: One to use in place of the backbone's.
        clean: Whether the model should clean each text as a corpus's were, so that it never meets a raw file.

    Returns:
        The model and its tokenizer.
    """
    facts = {
        "id2label": dict(enumerate(labels)),
        "label2id": {name: index for index, name in enumerate(labels)},
        "problem_type": "single_label_classification",
        # A reduced precision belongs to the hardware, and the checkpoint may be loaded on other hardware.
        "precision": "float32" if args.precision == "float32" else "auto",
    }
    name, backbone, earlier = Path(args.model_name_or_path).expanduser().as_posix(), None, None
    if name == NO_BACKBONE:
        tokenizer = _byte_tokenizer()
    else:
        where = {"local_files_only": is_local_model(name, FLAG)}
        with loading(f"the backbone {name} ({FLAG} names another)"):
            config = load_config(name, **where)
            if not isinstance(config, CodeDetectConfig):
                tokenizer = tokenizer or load_tokenizer(name, config, **where)
                backbone = _load_backbone(name, config, args, facts, **where) if args.encoder_layers != 0 else None
        if isinstance(config, CodeDetectConfig):
            earlier, tokenizer = load_classifier(name, None, **where)
            backbone = _earlier_encoder(earlier, args)
    _check_fit(args, backbone, tokenizer)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if args.head == "stock" and backbone is not None:
        model, tokenizer.model_max_length = backbone, args.max_length
        model.config.clean_code = clean or getattr(model.config, "clean_code", False)
    else:
        given, (model, tokenizer) = tokenizer, _wrap(args, backbone, tokenizer, facts, clean)
        if earlier is not None:
            inherit_weights(model, tokenizer.encoding, earlier, given.encoding)
    if args.lora_rank:
        add_adapters(model, args.lora_rank)
    return model, tokenizer
