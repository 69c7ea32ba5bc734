"""Which training flags a run would ignore. They are refused, so that no one believes that they took effect."""

from collections.abc import Mapping
from typing import Any

# Stock flags that these runs never use, each with the reason or the flag to use instead. Their defaults are accepted.
_UNSUPPORTED = {
    "auto_find_batch_size": "it would change the optimiser step; lower --max_step_tokens instead",
    "average_tokens_across_devices": "the loss is always a mean over all processes",
    "bf16_full_eval fp16_full_eval": "--precision applies to evaluation too",
    "prediction_loss_only eval_do_concat_batches eval_use_gather_object eval_accumulation_steps include_for_metrics "
    "batch_eval_metrics": "evaluation moves each batch's logits to the host, and always reports every metric",
    "enable_jit_checkpoint": "a stopped run would pass for a finished one; lower --save_minutes instead",
    "hub_always_push": "the model is pushed once, when the run has finished",
    "include_num_input_tokens_seen neftune_noise_alpha length_column_name": "it assumes padded batches",
    "torch_compile torch_compile_backend torch_compile_mode": "each unpadded batch would be compiled anew",
    "label_names": "name the labels' column with --label_column",
    "optim_target_modules": "every optimiser here updates all trainable weights",
    "parallelism_config": "each process holds the whole model",
    "use_cache": "nothing is generated",
    "use_liger_kernel liger_kernel_config": "Liger has no kernels for this model class",
}
UNSUPPORTED = {flag: reason for flags, reason in _UNSUPPORTED.items() for flag in flags.split()}

_OFF = ("", "0", "0.0", "false", "no", "none", "[]", "['none']")
_NO_WARM_UP = ("constant", "reduce_lr_on_plateau", "greedy")
_CHECKPOINTING = " ".join(
    f"{kind}_checkpointing{end}" for kind in ("activation", "gradient") for end in ("", "_kwargs")
)


def without_effect(values: Mapping[str, Any]) -> dict[str, str]:
    """Map each flag that would do nothing, given these other flags, to what it needs.

    `values` has the recipe's flags and the user's, parsed or as text. A flag that is absent has its default.
    """

    def text(name: str, default: str = "") -> str:
        value = values.get(name)
        return default if value is None else str(getattr(value, "value", value)).lower()

    def on(*names: str) -> bool:
        return any(text(name) not in _OFF for name in names)

    has_encoder = text("encoder_layers") != "0"
    encoder_trains = has_encoder and (text("trainable_layers") != "0" or on("lora_rank"))
    head_trains = has_encoder and text("pooling") != "surprise"
    schedule = text("lr_scheduler_type", "linear")
    is_one_cycle = on("one_cycle")
    evaluates = on("eval_strategy") or ("eval_strategy" not in values and on("eval_steps", "load_best_model_at_end"))
    needs = {
        "head head_learning_rate weight_decay": (head_trains, "another --pooling than surprise"),
        "head head_learning_rate pooling trainable_layers weight_decay": (has_encoder, "an encoder (--encoder_layers)"),
        "learning_rate": (
            encoder_trains or (head_trains and not text("head_learning_rate")),
            "an encoder that trains; the other weights have --head_learning_rate and --surface_learning_rate",
        ),
        _CHECKPOINTING: (encoder_trains, "an encoder that trains"),
        "activation_checkpointing_kwargs gradient_checkpointing_kwargs": (
            on("activation_checkpointing", "gradient_checkpointing"),
            "--gradient_checkpointing",
        ),
        "trainable_layers": (not on("lora_rank"), "--lora_rank 0, because every layer gets adapters"),
        "surface_learning_rate surface_l2": (on("style", "ngrams"), "--style or --ngrams"),
        "kl_weight": (on("delexicalise", "mixed_probability"), "--delexicalise or --mixed_probability"),
        "contrastive_temperature": (on("contrastive_weight"), "--contrastive_weight"),
        "max_step_tokens": (
            not on("contrastive_weight"),
            "--contrastive_weight 0, as that term compares a whole batch",
        ),
        "lr_scheduler_type lr_scheduler_kwargs": (not is_one_cycle, "--one_cycle False"),
        "lr_scheduler_kwargs": (not schedule.startswith(("constant", "linear")), "another --lr_scheduler_type"),
        "warmup_steps": (is_one_cycle or schedule not in _NO_WARM_UP, "an --lr_scheduler_type that warms up"),
        "train_sampling_strategy": (not on("balanced_sampling"), "--balanced_sampling False"),
        "folds": (text("fold") != "", "--fold"),
        "logging_steps": (text("logging_strategy", "steps") == "steps", "--logging_strategy steps"),
        "save_steps": (text("save_strategy", "steps") == "steps", "--save_strategy steps"),
        "eval_steps": (text("eval_strategy", "steps") == "steps", "--eval_strategy steps"),
        "save_only_model": (on("save_strategy", "save_steps"), "--save_steps or --save_strategy"),
        "eval_delay metric_for_best_model greater_is_better": (
            evaluates or on("early_stopping_patience"),
            "--eval_steps or --eval_strategy",
        ),
        "hub_model_id hub_private_repo hub_revision": (on("push_to_hub"), "--push_to_hub"),
        "run_name project trackio_space_id trackio_bucket_id trackio_static_space_id": (on("report_to"), "--report_to"),
    }
    return {flag: need for flags, (is_met, need) in needs.items() if not is_met for flag in flags.split()}
