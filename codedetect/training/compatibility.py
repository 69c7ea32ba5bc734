"""Checking that a model which the user made can do what the arguments ask, and setting it up to."""

import copy
from typing import Any

from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

from ..errors import InputError
from ..models.modeling import freeze_encoder
from ..runtime.classifiers import Classifier, OwnClassifier
from ..runtime.loading import load_tokenizer, loading
from .arguments import DetectionArguments
from .continuing import settings_of
from .settings import ModelSettings, changed_settings

_FOR_ANY_MODEL = {"model_name_or_path", "max_length", "trainable_layers", "surface_l2"}


def tokenizer_for(model: Any, tokenizer: Any, args: DetectionArguments) -> Any:
    """The given tokenizer or the model's own. A stock one is copied if it must learn the length to cut texts at."""
    if tokenizer is None:
        if not (name := model.config.name_or_path):
            raise InputError("pass the model's tokenizer as `processing_class`")
        with loading(f"the tokenizer of {name} (pass one as `processing_class`)"):
            tokenizer = load_tokenizer(name, model.config)
    if not hasattr(tokenizer, "encoding") and args.max_length < tokenizer.model_max_length:
        tokenizer = copy.deepcopy(tokenizer)
        tokenizer.model_max_length = args.max_length  # it is saved, so predictions cut a text where training did
    return tokenizer


def adapt_given_model(classifier: Classifier, args: DetectionArguments, was_built: bool) -> None:
    model, changed = classifier.model, set(changed_settings(args, ModelSettings))
    if type(model).__name__ == MODEL_MAPPING_NAMES.get(model.config.model_type):
        raise InputError(f"a {type(model).__name__} has no classifier: load it with AutoModelForSequenceClassification")
    if model.config.num_labels < 2 or model.config.problem_type not in (None, "single_label_classification"):
        raise InputError("these trainers need a classifier with one label for each row, and at least two classes")
    if isinstance(classifier, OwnClassifier):
        built_with = settings_of(model.config, classifier.encoding) if hasattr(classifier.tokenizer, "encoding") else {}
        built_with |= {"lora_rank": args.lora_rank if "merge_lora" in vars(model) else 0}
        built_with |= {"style": args.style} if args.style_measures == classifier.encoding.style else {}
        has_no_effect = {"head", "trainable_layers"} if classifier.encoder is None or args.lora_rank else set()
        differing = [name for name in changed - has_no_effect if built_with.get(name, None) != getattr(args, name)]
        refused = sorted(set(differing) & built_with.keys())
    else:
        is_stock = args.head == "stock"
        allowed = (
            {"head", "encoder_layers", "lora_rank"}
            if is_stock and (was_built or "merge_lora" in vars(model))
            else set()
        )
        layers = {"encoder_layers"} if args.encoder_layers == model.config.num_hidden_layers else set()
        refused = sorted(changed - _FOR_ANY_MODEL - allowed - layers - ({"head"} if is_stock else set()))
        if args.trainable_layers >= 0 and not refused and not args.lora_rank:
            freeze_encoder(classifier.encoder, args.trainable_layers)
    if refused:
        raise InputError(
            f"this model was not built for {', '.join(refused)}, and would be saved without the code that needs. "
            "Pass the model's name instead, which builds codedetect's own model"
        )
