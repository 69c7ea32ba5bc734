"""The three trainers together."""

from .class_weight import ClassWeightTrainer
from .consistency import ConsistencyTrainer
from .differential_rate import DifferentialRateTrainer


class DetectionTrainer(ConsistencyTrainer, ClassWeightTrainer, DifferentialRateTrainer):
    """A `transformers.Trainer` with class weights, multi-view consistency and differential learning rates.

    The run scripts use this class. With none of those settings, it takes the stock Trainer's steps. Every loss term is
    a mean over the whole optimiser step, so accumulation and further processes do not change the gradient.

    Args:
        model: Any `AutoModelForSequenceClassification`, or a name. A name builds codedetect's own model on that
            backbone, or goes on from that finished run. By default it is `args.model_name_or_path`.
        args: A `DetectionArguments`, or plain `TrainingArguments`.
        train_dataset: A `datasets.Dataset` with the columns `code` and `label`, or one that is tokenized already.
        eval_dataset: The same, or a dictionary of them.
        processing_class: The tokenizer. By default it is the model's own.
        compute_metrics: Gets the stock `EvalPrediction`. By default, accuracy, F1 and AUC are reported.
        views: As for `ConsistencyTrainer`.
        **kwargs: The stock Trainer's other arguments, such as `callbacks` and `model_init`.

    Example:
        >>> args = DetectionArguments.from_recipe("multiview", output_dir="out")
        >>> trainer = DetectionTrainer(model=NAME, args=args, train_dataset=train, eval_dataset=validation)
        >>> trainer.train()
        >>> trainer.predict(test).predictions.argmax(1)
    """
