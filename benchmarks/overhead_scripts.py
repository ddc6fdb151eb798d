"""What benchmarks/overhead.py trains: the same network in each framework, as Profiler scripts."""

STEPS = 120

# The module `turns`. A script calls turn() before it trains, as each step begins, and at its end.
TURNS = """
import os, socket, time

_socket = socket.socket(socket.AF_UNIX)
_socket.connect(os.environ["TURNS_SOCKET"])
_began = time.perf_counter()

def turn():
    global _began
    _socket.sendall(b"%.9f\\n" % (time.perf_counter() - _began))
    if not _socket.recv(1):
        os._exit(1)
    _began = time.perf_counter()

turn()
"""

_FRAME = """
from turns import turn
import numpy as np
import smprof
{imports}

inputs = np.random.default_rng(0).normal(size=(64, 256)).astype("float32")
STEPS = {steps}
{set_up}
turn()
profiler = smprof.SMProfiler.instance()
profiler.configure(smprof.Config())
profiler.start_profiling()
{training}
profiler.stop_profiling()
turn()
"""

_TORCH_MODEL = """
layers = [each for _ in range(4) for each in (torch.nn.Linear(256, 256), torch.nn.ReLU())]
model = torch.nn.Sequential(*layers)
batches = [torch.from_numpy(inputs)] * STEPS
"""
_KERAS_MODEL = """
model = keras.Sequential([keras.layers.Dense(256, activation="relu") for _ in range(4)])
model.build((None, 256))
"""


def _script(imports: str, set_up: str, training: str) -> str:
    return _FRAME.format(imports=imports, set_up=set_up, training=training, steps=STEPS)


TORCH = _script(
    "import torch",
    _TORCH_MODEL + "optimizer = torch.optim.SGD(model.parameters(), lr=0.001)",
    """
for batch in batches:
    turn()
    optimizer.zero_grad()
    with smprof.annotate("forward"):
        loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
""",
)

LIGHTNING = _script(
    "import lightning\nimport torch",
    _TORCH_MODEL
    + """
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = model

    def training_step(self, batch):
        turn()
        with smprof.annotate("forward"):
            return self.model(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)

trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", barebones=True)
""",
    "trainer.fit(Module(), torch.utils.data.DataLoader(batches, batch_size=None))",
)

HUGGING_FACE = _script(
    "import torch\nfrom transformers import Trainer, TrainingArguments",
    _TORCH_MODEL
    + """
class Module(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = model

    def forward(self, batch):
        turn()
        with smprof.annotate("forward"):
            return {"loss": self.model(batch).square().mean()}

settings = TrainingArguments(
    "checkpoints", max_steps=STEPS, per_device_train_batch_size=1, optim="sgd", use_cpu=True,
    save_strategy="no", report_to="none", disable_tqdm=True,
)
trainer = Trainer(model=Module(), args=settings, train_dataset=[{"batch": b} for b in batches])
""",
    "trainer.train()",
)

TENSORFLOW = _script(
    "import tensorflow as tf",
    _KERAS_MODEL.replace("keras.", "tf.keras.")
    + """
optimizer = tf.keras.optimizers.SGD(0.001)
batches = [tf.constant(inputs)] * STEPS

@tf.function
def train_step(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(batch)))
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    return loss
""",
    """
for batch in batches:
    turn()
    with smprof.annotate("update"):
        loss = train_step(batch)
    float(loss)
""",
)

JAX = _script(
    "import jax",
    """
params = [jax.numpy.eye(256) for _ in range(4)]
batches = [jax.device_put(inputs)] * STEPS

def loss_of(params, batch):
    for weights in params:
        batch = jax.nn.relu(batch @ weights)
    return (batch**2).mean()

@jax.jit
def train_step(params, batch):
    loss, gradients = jax.value_and_grad(loss_of)(params, batch)
    return jax.tree.map(lambda weights, slope: weights - 0.001 * slope, params, gradients), loss
""",
    """
for batch in batches:
    turn()
    with smprof.annotate("update"):
        params, loss = train_step(params, batch)
    float(loss)
""",
)


def keras_on(back_end: str) -> str:
    return f'import os\nos.environ["KERAS_BACKEND"] = "{back_end}"' + _script(
        "import keras",
        _KERAS_MODEL
        + """
model.compile(optimizer=keras.optimizers.SGD(0.001), loss="mse")
rows = np.tile(inputs, (STEPS, 1))

class Turns(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        turn()

    def on_train_batch_end(self, batch, logs=None):
        with smprof.annotate("log"):
            float(logs["loss"])
""",
        "model.fit(rows, rows, batch_size=64, epochs=1, callbacks=[Turns()], verbose=0)",
    )
