"""Building a model and its tokenizer from a pretrained backbone."""

import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer, pre_tokenizers, processors
from tokenizers.models import BPE
from transformers import AutoConfig, AutoModel, AutoTokenizer, TokenizersBackend
from transformers.utils import logging

from ..errors import InputError, examples, first_line
from ..files import fingerprint
from ..hub.reach import is_local_model
from ..inference import weights_fingerprint
from ..models import CodeDetectConfig, CodeDetectModel, CodeDetectTokenizer, Encoding
from ..recipes import NO_BACKBONE
from .arguments import ModelArguments, Run

FLAG = "--model_name_or_path"


def describe(run: Run, model: CodeDetectModel, tokenizer: CodeDetectTokenizer) -> dict[str, Any]:
    """A folder goes by its last name, so that no local path is recorded."""
    name, encoder = run.model.model_name_or_path, model.encoder
    return {
        "name": Path(name).resolve().name if Path(name).is_dir() else name,
        "layers": encoder.config.num_hidden_layers if encoder else 0,
        "fingerprint": fingerprint(encoder and weights_fingerprint(encoder), tokenizer.backend_tokenizer.to_str()),
    }


def _byte_tokenizer() -> TokenizersBackend:
    symbols = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    return TokenizersBackend(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")


def _load_encoder(name: str, layers: int | None, options: dict[str, bool]) -> Any:
    config = AutoConfig.from_pretrained(name, **options)
    if config.model_type == CodeDetectConfig.model_type:
        raise ValueError("it is a trained detector, not a backbone")
    if layers == 0:
        return None
    if layers is not None:
        if not 0 < layers <= config.num_hidden_layers:
            raise ValueError(f"--encoder_layers must be from 0 to {config.num_hidden_layers}")
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    # Nothing may fetch a kernel from the Hub: not the library's default on a GPU, nor a name in the backbone's config.
    config._attn_implementation = None
    encoder, report = AutoModel.from_pretrained(
        name, config=config, dtype=torch.float32, use_kernels=False, output_loading_info=True, **options
    )
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise ValueError(f"it lacks weights, such as {examples(missing, 1)}")
    encoder.config.name_or_path, encoder.config.use_cache = "", False
    return encoder


def _load(args: ModelArguments) -> tuple[Any, Any]:
    name = args.model_name_or_path
    if name == NO_BACKBONE:
        return None, _byte_tokenizer()
    options = {"local_files_only": is_local_model(name, FLAG), "trust_remote_code": False}
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or loading a .bin opens a pull request on the Hub
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # unused weights are expected, and missing ones are checked below
    try:
        encoder = _load_encoder(name, args.encoder_layers, options)
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer.json, nor vocab.json and merges.txt")
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"the backbone {name} cannot be used: {first_line(error)} ({FLAG} names another)") from None
    finally:
        logging.set_verbosity(verbosity)
    return encoder, tokenizer


def _check_fit(args: ModelArguments, encoder: Any, tokenizer: Any) -> None:
    positions = getattr(encoder and encoder.config, "max_position_embeddings", max(args.max_length, 8))
    if encoder and "roberta" in encoder.config.model_type:
        positions -= encoder.config.pad_token_id + 1  # its positions count from there
    if not 8 <= args.max_length <= positions:
        raise InputError(f"--max_length must be from 8 to {positions} for this backbone, not {args.max_length}")
    if args.mode_token and args.mode_token not in tokenizer.get_vocab():
        raise InputError(f"the backbone's vocabulary has no {args.mode_token!r}: leave out --mode_token")


def build(run: Run, clean: bool = False) -> tuple[CodeDetectModel, CodeDetectTokenizer]:
    """With `clean`, the tokenizer cleans each text as a corpus's were, so that the model never meets a raw file."""
    args = run.model
    pretrained, tokenizer = _load(args)
    _check_fit(args, pretrained, tokenizer)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    is_causal = bool(pretrained) and any(getattr(module, "is_causal", False) for module in pretrained.modules())
    if is_causal and args.pooling == "first":
        raise InputError("a decoder's first token sees nothing of the snippet: pass --pooling last or mean")
    freezes = pretrained and args.trainable_layers >= 0 and not args.lora_rank
    config = CodeDetectConfig(
        encoder_config=pretrained and pretrained.config,
        attn_implementation=pretrained and pretrained.config._attn_implementation,  # or nesting would reset it
        id2label=dict(enumerate(run.task.labels)),
        label2id={name: index for index, name in enumerate(run.task.labels)},
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
        problem_type="single_label_classification",
        head=args.head,
        pooling={"auto": "last" if is_causal else "first"}.get(args.pooling, args.pooling),
        trainable_layers=args.trainable_layers if freezes else None,
        windows=args.windows > 1,
        style_measures=len(args.style_measures),
        ngram_order=args.ngrams,
        # A reduced precision belongs to the hardware, and the checkpoint may be loaded on other hardware.
        precision="float32" if run.training.precision == "float32" else "auto",
    )
    model = CodeDetectModel(config, pretrained)
    model.run_precision = run.training.resolved_precision
    encoding = Encoding(
        max_length=args.max_length,
        truncation=args.truncation,
        prefix=args.prefix,
        views=run.training.views,
        ensemble=args.ensemble,
        mode_token=args.mode_token,
        end_token=is_causal or not tokenizer("").input_ids,
        windows=args.windows,
        style=args.style_measures,
        clean=clean,
    )
    return model, CodeDetectTokenizer.wrap(tokenizer, encoding)
