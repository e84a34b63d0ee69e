"""`transformers.Trainer` for an attached model."""

import warnings
from collections.abc import Callable
from typing import Any

import transformers

from peftlab.backbones.outputs import Batch, Outputs, predicts_next_token, read_output
from peftlab.errors import PeftlabError
from peftlab.training.attach import MethodNotSaved, model_of


class _WithStockLoss:
    """A stand-in for the attached model in `Method.loss`, which sends each forward pass through the base trainer."""

    def __init__(self, model: Any, wrapped: Any, one_pass: Callable[[Batch], Outputs]) -> None:
        self.model, self.wrapped, self.peftlab_pass = model, wrapped, one_pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.wrapped(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


class Trainer(transformers.Trainer):
    """A trainer that uses the method's loss. The base class would drop AdaMix's second pass and Fusion's regulariser.

    Each forward pass goes through the base class's `compute_loss`, so label smoothing, `compute_loss_func` and DDP
    work as they do there.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # In transformers, only a decoder's loss is divided by the number of targets in all the batches of a step. Any
        # other loss is a mean over one batch, which the trainer has to divide by the number of accumulated batches.
        # A decoder's first position is never predicted, so it must not count as a target.
        self.model_accepts_loss_kwargs = self._loss_shifts_labels = predicts_next_token(model_of(self.model))
        if self.args.n_gpu > 1 or self.is_deepspeed_enabled or self.is_fsdp_enabled:
            raise PeftlabError(
                "An attached model cannot be copied or split within one process, as DataParallel, FSDP and DeepSpeed "
                "do. Show this process one GPU with CUDA_VISIBLE_DEVICES, or start one for each GPU with torchrun."
            )

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **kwargs: Any) -> Any:
        stock_loss, attached = super().compute_loss, model_of(self.model)
        if return_outputs or not model.training:
            return stock_loss(model, inputs, return_outputs=return_outputs, **kwargs)
        # Some losses arrive already scaled down for gradient accumulation. A method adds its terms to an unscaled loss,
        # so the scaling is undone for each forward pass and applied again to the total.
        counted = self.model_accepts_loss_kwargs and kwargs.get("num_items_in_batch") is not None
        shares = self.current_gradient_accumulation_steps if counted or self.compute_loss_func else 1

        def one_pass(batch: Batch) -> Outputs:
            loss, output = stock_loss(model, dict(batch), return_outputs=True, **kwargs)
            return read_output(attached, output, batch, loss * shares)

        return attached.peftlab.loss(_WithStockLoss(attached, model, one_pass), dict(inputs)) / shares

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        with warnings.catch_warnings():  # The trainer resumes into the attached model, so the method is not lost.
            warnings.simplefilter("ignore", MethodNotSaved)
            super()._save_checkpoint(*args, **kwargs)
