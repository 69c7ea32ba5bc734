"""Saving and pushing without the stock Trainer's leaks."""

import shutil
from pathlib import Path
from typing import Any

from transformers import Trainer

from ...hub.card import model_card
from ...hub.push import prepare_repository, push
from ..lora import merge_adapters


class PublishingTrainer(Trainer):
    """The stock Trainer pickles its arguments beside the weights, and uploads its whole output folder."""

    def _repository(self) -> str:
        return self.args.hub_model_id or Path(self.args.output_dir).absolute().name

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if self.is_world_process_zero():
            self.hub_model_id = prepare_repository(self._repository(), bool(private or self.args.hub_private_repo))

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model and its tokenizer. As in the stock Trainer, this pushes too if `args.push_to_hub` is set."""
        if not _internal_call:
            merge_adapters(self.model)
        super().save_model(output_dir, _internal_call=True)
        folder = Path(output_dir or self.args.output_dir)
        if self.args.should_save:
            for weights in folder.glob("*.safetensors"):  # safetensors lets only their owner read them
                shutil.copymode(folder / "training_args.bin", weights)
            (folder / "training_args.bin").unlink()
            if self.state.global_step and (folder / "results.json").exists():
                # Those are the results of the model that this one replaces, and the card would show them.
                (folder / "results.json").replace(folder / "results.earlier.json")
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub()

    def create_model_card(self, **_: Any) -> None:
        """Write the card that a push would upload, as `README.md` beside the saved model."""
        if self.is_world_process_zero():
            folder = Path(self.args.output_dir)
            (folder / "README.md").write_text(model_card(folder, self._repository()), encoding="utf-8")

    def push_to_hub(
        self, commit_message: str | None = None, revision: str | None = None, token: str | None = None
    ) -> str | None:
        """Save the model, and upload only its files and a model card, in one commit.

        Args:
            commit_message: The commit's summary.
            revision: The branch, by default `args.hub_revision`.
            token: By default, that of `hf auth login` or `HF_TOKEN`.

        Returns:
            The model's address, on the main process.
        """
        merge_adapters(self.model)
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        args = self.args
        private, revision = bool(args.hub_private_repo), revision or args.hub_revision
        return push(Path(args.output_dir), self._repository(), private, revision, commit_message, token)
