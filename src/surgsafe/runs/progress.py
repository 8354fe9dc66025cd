"""One progress bar for a whole training, on standard error, which leaves the output to results."""

from typing import Any

from lightning import Callback, Trainer

from surgsafe.progress import progress_bar


class Progress(Callback):
    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        batches = int(trainer.num_training_batches)
        total, done = batches * (trainer.max_epochs or 1), batches * trainer.current_epoch
        self._bar = progress_bar(
            "Training", total=total, initial=done, disable=trainer.global_rank > 0
        )
        self._figures: dict[str, float] = {}

    def on_train_batch_end(self, trainer: Trainer, task: Any, outputs: Any, *_: Any) -> None:
        self._figures |= {"epoch": trainer.current_epoch + 1, "loss": outputs["loss"].item()}
        self._bar.set_postfix(self._figures, refresh=False)
        self._bar.update()

    def on_validation_end(self, trainer: Trainer, task: Any) -> None:
        self._figures[f"val/{task.chosen_by}"] = task.validation_scores[task.chosen_by]

    def on_predict_start(self, trainer: Trainer, task: Any) -> None:
        self._bar = progress_bar("Scoring", total=trainer.num_predict_batches[0])

    def on_predict_batch_end(self, *_: Any) -> None:
        self._bar.update()

    def teardown(self, *_: Any, **__: Any) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()

    on_exception = teardown
