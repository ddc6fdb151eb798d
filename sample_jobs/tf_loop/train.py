"""Train a small classifier with a hand-written TensorFlow loop, on synthetic data."""

import argparse

import smprof
import tensorflow as tf

FEATURES, CLASSES = 16, 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()

    tf.keras.utils.set_random_seed(0)
    inputs = tf.random.normal((256, FEATURES))
    labels = tf.argmax(inputs @ tf.random.normal((FEATURES, CLASSES)), axis=1)
    batches = tf.data.Dataset.from_tensor_slices((inputs, labels)).batch(32)

    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Dense(32, activation="relu"), layers.Dense(CLASSES)])
    optimizer = tf.keras.optimizers.SGD(0.1, momentum=0.9)
    criterion = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    @tf.function
    def train_step(inputs, labels):
        with tf.GradientTape() as tape:
            loss = criterion(labels, model(inputs, training=True))
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply(gradients, model.trainable_variables)
        return loss

    sm_profiler = smprof.SMProfiler.instance()
    sm_profiler.configure(smprof.Config())
    sm_profiler.start_profiling()

    for epoch in range(args.epochs):
        for step, batch in enumerate(batches):
            with smprof.annotate("update"):
                loss = train_step(*batch)
            with smprof.annotate("log"):
                print(f"epoch {epoch} step {step} loss={float(loss):.8f}", flush=True)

    sm_profiler.stop_profiling()


if __name__ == "__main__":
    main()
