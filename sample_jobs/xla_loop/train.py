"""Train a small classifier with torch_xla, on synthetic data. PJRT_DEVICE=CPU needs no TPU."""

import argparse

import smprof
import torch
import torch_xla.core.xla_model as xm
from torch import nn

FEATURES, CLASSES, BATCH_SIZE = 16, 4, 32


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()

    torch.manual_seed(0)
    device = xm.xla_device()
    inputs = torch.randn(256, FEATURES)
    labels = (inputs @ torch.randn(FEATURES, CLASSES)).argmax(dim=1)
    model = nn.Sequential(nn.Linear(FEATURES, 32), nn.ReLU(), nn.Linear(32, CLASSES)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    criterion = nn.CrossEntropyLoss()

    sm_profiler = smprof.SMProfiler.instance()
    sm_profiler.configure(smprof.Config())
    sm_profiler.start_profiling()

    for epoch in range(args.epochs):
        for step, rows in enumerate(torch.randperm(len(inputs)).split(BATCH_SIZE)):
            optimizer.zero_grad()
            with smprof.annotate("forward"):
                loss = criterion(model(inputs[rows].to(device)), labels[rows].to(device))
            with smprof.annotate("backward"):
                loss.backward()
            with smprof.annotate("optimizer"):
                xm.optimizer_step(optimizer)
                xm.mark_step()
            print(f"epoch {epoch} step {step} loss={loss.item():.8f}", flush=True)

    sm_profiler.stop_profiling()


if __name__ == "__main__":
    main()
