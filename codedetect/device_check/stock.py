"""A recipe as the papers' scripts ran it: the stock encoder and Trainer, on padded rows."""

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoTokenizer, Trainer, TrainingArguments

from ..training.assembly import load_splits
from ..training.building import build
from ..training.losses import symmetric_kl
from ..training.parsing import Run

_SHARED_ARGUMENTS = (
    *("bf16", "fp16", "use_cpu", "learning_rate", "weight_decay", "max_steps"),
    *("logging_nan_inf_filter", "ddp_find_unused_parameters", "ddp_broadcast_buffers"),
)


class PlainModel(nn.Module):
    def __init__(self, run: Run) -> None:
        super().__init__()
        model, tokenizer = build(run.training, run.task.labels)
        self.encoder, self.head, self.encoding = model.encoder, model.head, tokenizer.encoding

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Inputs are [rows, views, tokens]. Class weights and smoothing cost nothing, so they are left out."""
        self.encoder.train(self.training and any(weight.requires_grad for weight in self.encoder.parameters()))
        states = self.encoder(input_ids.flatten(0, 1), attention_mask.flatten(0, 1)).last_hidden_state
        original, *others = self.head(states[:, 0]).unflatten(0, input_ids.shape[:2]).unbind(1)
        return {"loss": F.cross_entropy(original, labels) + sum(symmetric_kl(original, x).mean() for x in others)}


def stock_trainer(run: Run, micro_batch: int) -> Trainer:
    """The stock Trainer on the run's rows, which accumulates the run's step in batches of `micro_batch`."""
    args, model = run.training, PlainModel(run)
    tokenizer = AutoTokenizer.from_pretrained(run.training.model_name_or_path)
    options = {
        "padding": "max_length",
        "truncation": True,
        "max_length": run.training.max_length,
        "return_tensors": "pt",
    }
    rows = [
        {**tokenizer(model.encoding.texts(row["code"], args.views), return_token_type_ids=False, **options)}
        | {"labels": row["label"]}
        for row in load_splits(run)["train"].rows
    ]
    stock = TrainingArguments(
        args.output_dir,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=max(args.step_batch_size // args.world_size // micro_batch, 1),
        **{name: getattr(args, name) for name in _SHARED_ARGUMENTS},
        logging_strategy="no",
        save_strategy="no",
        disable_tqdm=True,
    )
    return Trainer(model, stock, train_dataset=rows)
