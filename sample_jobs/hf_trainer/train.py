"""A Hugging Face Trainer job on a tiny GPT-2 that is built from a config, with no download."""

import argparse

import smprof
import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)


class AnnotatedTrainer(Trainer):
    def compute_loss(self, *args, **kwargs):
        with smprof.annotate("forward"):
            return super().compute_loss(*args, **kwargs)


class PrintLoss(TrainerCallback):
    def on_log(self, args, state, control, logs, **kwargs):
        if "loss" in logs:
            print(f"step {state.global_step} loss={logs['loss']:.8f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8)
    args = parser.parse_args()

    set_seed(0)
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=64, n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    )
    rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(64, (64, 16))]
    settings = TrainingArguments(
        output_dir="checkpoints",
        max_steps=args.steps,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        learning_rate=0.01,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    callbacks = [PrintLoss()]
    trainer = AnnotatedTrainer(model=model, args=settings, train_dataset=rows, callbacks=callbacks)

    profiler = smprof.SMProfiler.instance()
    config = smprof.Config()
    config.profiler = {"EnableCuda": "1"}
    profiler.configure(config)
    profiler.start_profiling()
    trainer.train()
    profiler.stop_profiling()


if __name__ == "__main__":
    main()
