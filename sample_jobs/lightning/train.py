"""A Lightning job with validation and a callback of its own. It profiles under --profile."""

import argparse

import lightning as L
import smprof
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Regression(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(8, 32), nn.GELU(), nn.Dropout(0.1), nn.Linear(32, 1))

    def training_step(self, batch):
        inputs, targets = batch
        with smprof.annotate("forward"):
            return nn.functional.mse_loss(self.layers(inputs), targets)

    def validation_step(self, batch):
        inputs, targets = batch
        print(f"validation loss={nn.functional.mse_loss(self.layers(inputs), targets):.8f}")

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


class PrintLoss(L.Callback):
    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        print(f"rank {trainer.global_rank} step {trainer.global_step} loss={outputs['loss']:.8f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--profile", action="store_true")
    args = parser.parse_args()

    L.seed_everything(0)
    features = torch.randn(160, 8)
    data = TensorDataset(features, features @ torch.randn(8, 1))
    trainer = L.Trainer(
        max_epochs=args.epochs,
        devices=args.devices,
        strategy=args.strategy,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        callbacks=[PrintLoss()],
    )

    if args.profile:
        profiler = smprof.SMProfiler.instance()
        config = smprof.Config()
        config.profiler = {"EnableCuda": "1"}
        profiler.configure(config)
        profiler.start_profiling()
    trainer.fit(Regression(), DataLoader(data, 16, shuffle=True), DataLoader(data, 80))
    if args.profile:
        profiler.stop_profiling()


if __name__ == "__main__":
    main()
