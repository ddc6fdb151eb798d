"""Train a small classifier with JAX, on synthetic data."""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
import smprof

FEATURES, HIDDEN, CLASSES, BATCH_SIZE = 16, 32, 4, 32


def loss_of(params, inputs, labels):
    logits = jax.nn.relu(inputs @ params["hidden"]) @ params["output"]
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES), axis=1))


@jax.jit
def train_step(params, inputs, labels):
    loss, gradients = jax.value_and_grad(loss_of)(params, inputs, labels)
    return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, params, gradients), loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()

    random = np.random.default_rng(0)
    inputs = random.normal(size=(128, FEATURES)).astype("float32")
    labels = (inputs @ random.normal(size=(FEATURES, CLASSES))).argmax(axis=1)
    params = {
        "hidden": jnp.asarray(0.1 * random.normal(size=(FEATURES, HIDDEN))),
        "output": jnp.asarray(0.1 * random.normal(size=(HIDDEN, CLASSES))),
    }

    sm_profiler = smprof.SMProfiler.instance()
    sm_profiler.configure(smprof.Config())
    sm_profiler.start_profiling()

    for epoch in range(args.epochs):
        for step, rows in enumerate(random.permutation(len(inputs)).reshape(-1, BATCH_SIZE)):
            copying = smprof.annotation_begin("data")
            batch = jax.device_put((inputs[rows], labels[rows]))
            smprof.annotation_end(copying)
            with smprof.annotate("update"):
                params, loss = train_step(params, *batch)
            print(f"epoch {epoch} step {step} loss={float(loss):.8f}", flush=True)

    sm_profiler.stop_profiling()


if __name__ == "__main__":
    main()
