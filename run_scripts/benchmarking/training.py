"""Training beside the stock Trainer at its best."""

from collections.abc import Iterator
from typing import Any

from datasets import Dataset

from codedetect.device_check.speed import OurTraining, race
from codedetect.device_check.stock import StockTraining
from codedetect.runtime.packed import is_packable
from codedetect.runtime.tuning import tune_process
from codedetect.training.assembly import load_splits
from codedetect.training.building import build
from codedetect.training.parsing import Run, parse_run

from .ceiling import at_the_ceiling, needed_flops
from .figures import against_rivals


def blocks_of(pool: Dataset, rows: int, rounds: int) -> list[Dataset]:
    """Other rows for the warm-up and for each round, so that no cache helps."""
    order = pool.shuffle(seed=0)
    return [order.select([(rows * block + row) % len(pool) for row in range(rows)]) for block in range(rounds + 1)]


def _tuned_rival(run: Run, rows: int, compiles: bool) -> tuple[StockTraining, Dataset]:
    args, pool, stock = run.training, load_splits(run)["train"].rows, StockTraining(run)
    trial = rows // (8 if args.trainable_layers < 0 else 4)
    stock.tune(pool.shuffle(seed=1).take(min(len(pool), 16 * rows)), max(trial, 1), compiles)
    return stock, pool


def measure_recipe(flags: list[str], recipe: str, rows: int, rounds: int, compiles: bool) -> Iterator[dict[str, Any]]:
    tune_process()
    run = parse_run([*flags, "--recipe", recipe])
    rows = max(rows // min(len(run.training.views), 2), 1)
    (stock, pool), ours = _tuned_rival(run, rows, compiles), OurTraining(run)

    def flops(block: Dataset) -> float:
        lengths = ours.tokenizer.encode_snippets(block["code"][:], run.training.views)["lengths"]
        return needed_flops(ours.model, lengths, training=True)

    contenders: Any = {"stock": stock, "ours": ours}
    if is_packable(ours.model.encoder):  # the count of products is RoBERTa's
        contenders["ceiling"] = at_the_ceiling(run.training, flops)
    times = race(contenders, blocks_of(pool, rows, rounds))
    yield against_rivals(f"training {recipe}", rows, times) | {"stock's best": str(stock.model.tuning)}


def measure_users_model(flags: list[str], rows: int, rounds: int, compiles: bool) -> Iterator[dict[str, Any]]:
    """As in a user's own script, neither side has the settings that our commands give their process."""
    run = parse_run([*flags, "--recipe", "baseline"])
    stock, pool = _tuned_rival(run, rows, compiles)
    model, tokenizer = build(parse_run([*flags, "--recipe", "baseline", "--head", "stock"]).training, run.task.labels)
    model.set_attn_implementation(stock.model.tuning.attention)
    times = race({"stock": stock, "ours": OurTraining(run, model, tokenizer)}, blocks_of(pool, rows, rounds))
    yield against_rivals("training a user's stock model", rows, times) | {"stock's best": str(stock.model.tuning)}
