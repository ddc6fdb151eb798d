"""Train a small classifier with Keras 3's fit(), on the back end that KERAS_BACKEND names."""

import argparse

import keras
import numpy as np
import smprof

FEATURES, CLASSES = 16, 4


class PrintLoss(keras.callbacks.Callback):
    @smprof.annotate("log")
    def on_train_batch_end(self, batch, logs=None):
        print(f"step {batch} loss={float(logs['loss']):.8f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()

    keras.utils.set_random_seed(0)
    inputs = np.random.normal(size=(256, FEATURES)).astype("float32")
    labels = (inputs @ np.random.normal(size=(FEATURES, CLASSES))).argmax(axis=1)

    layers = keras.layers
    model = keras.Sequential([layers.Dense(32, activation="relu"), layers.Dense(CLASSES)])
    model.compile(
        optimizer=keras.optimizers.SGD(0.1, momentum=0.9),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )

    sm_profiler = smprof.SMProfiler.instance()
    sm_profiler.configure(smprof.Config())
    sm_profiler.start_profiling()
    with smprof.annotate("training"):
        model.fit(inputs, labels, epochs=args.epochs, callbacks=[PrintLoss()], verbose=0)
    sm_profiler.stop_profiling()


if __name__ == "__main__":
    main()
