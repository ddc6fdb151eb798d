"""A loop for Nsight Systems. Migrate it with `smmigrate rewrite --profiler nvtx`."""

import argparse

import smprof
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--max-steps", type=int, default=14)
    args = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    features = torch.randn(256, 16)
    loader = DataLoader(TensorDataset(features, features.sum(1, keepdim=True)), 32, shuffle=True)
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 1)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    profiler = smprof.SMProfiler.instance()
    config = smprof.Config()
    config.profiler = {"EnableCuda": "1"}
    profiler.configure(config)
    profiler.start_profiling()

    steps = 0
    for epoch in range(args.epochs):
        for inputs, targets in loader:
            with smprof.annotate("copy"):
                inputs, targets = inputs.to(device), targets.to(device)
            optimizer.zero_grad()
            outputs = model(inputs)
            loss = nn.functional.mse_loss(outputs, targets)
            if not torch.isfinite(loss):
                continue  # One bad batch must not spoil the weights.
            loss.backward()
            optimizer.step()
            steps += 1
            print(f"epoch {epoch} step {steps} loss={loss.item():.8f}")
            if steps >= args.max_steps:
                break

    profiler.stop_profiling()


if __name__ == "__main__":
    main()
