"""Each case is the expected script; its input is that script less the profiler's lines."""

import re

import pytest

from tests.codemods.cases import assert_instruments, assert_leaves, manual, rewrite, text

CASES = {
    "epochs round batches, with evaluation": """
        _profiler.start()
        for epoch in epochs:
            for x in data:
                loss(x).backward()
                optimizer.step()
                log(x)
                _profiler.step()
            scheduler.step()
            for x in test:
                loss(x)
        _profiler.stop()
        """,
    "backward two methods below the epoch loop": """
        class T:
            def batch(self, x):
                self.scaler.scale(loss(x)).backward()
                self.scaler.step(self.optimizer)
            def epoch(self):
                for x in data:
                    self.batch(x)
                    _profiler.step()
            def fit(self):
                _profiler.start()
                for epoch in epochs:
                    self.epoch()
                _profiler.stop()
        """,
    "skipped batches and a late continue": """
        _profiler.start()
        for x in data:
            if seen(x):
                continue
            accelerator.backward(loss(x))
            opt.step()
            _profiler.step()
            if quiet:
                continue
            log(x)
        _profiler.stop()
        """,
    "accumulation in an inner loop": """
        _profiler.start()
        while True:
            for micro in range(4):
                loss(micro).backward()
            optimizer.step()
            _profiler.step()
            if done():
                break
        _profiler.stop()
        """,
    "accumulation behind a condition": """
        _profiler.start()
        for i, x in enumerate(data):
            loss(x).backward()
            if (i + 1) % 4 == 0:
                optimizer.step()
                optimizer.zero_grad()
                _profiler.step()
            log(x)
        _profiler.stop()
        """,
    "one loop for training and evaluation": """
        def run(x, training):
            value = loss(x)
            if training:
                value.backward()
                optimizer.step()
                _profiler.step()
        _profiler.start()
        for phase in ("val", "train"):
            for x in data:
                run(x, phase == "train")
        _profiler.stop()
        """,
    "a GAN with a critic loop": """
        _profiler.start()
        for x in data:
            for _ in range(5):
                critic(x).backward()
                optD.step()
            if resting:
                _profiler.step()
                continue
            generator(x).backward()
            optG.step()
            _profiler.step()
        _profiler.stop()
        """,
    "a closure": """
        _profiler.start()
        for epoch in epochs:
            def closure():
                loss().backward()
            lbfgs.step(closure)
            _profiler.step()
        _profiler.stop()
        """,
    "a range round the whole body": """
        _profiler.start()
        for x in data:
            with torch.profiler.record_function("step"):
                loss(x).backward()
                if ready:
                    opt.step()
                if done():
                    break
            _profiler.step()
        _profiler.stop()
        """,
    "skipped batches inside a range": """
        _profiler.start()
        for x in data:
            with torch.profiler.record_function("step"):
                if not seen(x):
                    loss(x).backward()
                    opt.step()
                    _profiler.step()
        _profiler.stop()
        """,
    "optimizers under any name": """
        def train(solver):
            _profiler.start()
            for x in data:
                loss(x).backward()
                solver.step()
                _profiler.step()
        def finetune(optimizer):
            _profiler.start()
            for x in data:
                loss(x).backward()
                optimizer.step()
                _profiler.step()
        """,
    "a step on an object that is passed in": """
        class Agent:
            def update(self, x):
                loss(x).backward()
        def train(agent, meter):
            for x in test:
                meter.update(x)
            _profiler.start()
            for x in data:
                agent.update(x)
                _profiler.step()
        """,
    "a callable object": """
        class Step:
            def __call__(self, x):
                loss(x).backward()
        step = Step()
        _profiler.start()
        for x in data:
            step(x)
            _profiler.step()
        _profiler.stop()
        """,
    "a step function from another file": """
        from engine import train_step
        _profiler.start()
        for x in data:
            train_step(x)
            _profiler.step()
        _profiler.stop()
        """,
    "a generator": """
        def steps():
            _profiler.start()
            for x in data:
                loss(x).backward()
                _profiler.step()
                yield x
        """,
    "timers that only sound like profilers": """
        class Timer:
            def step(self): ...
        time_profiler = Timer()
        _profiler.start()
        for x in data:
            with profile_time("backward"):
                loss(x).backward()
            time_profiler.step()
            _profiler.step()
        _profiler.stop()
        """,
    "a retry after running out of memory": """
        _profiler.start()
        for x in data:
            try:
                loss(x).backward()
                opt.step()
            except RuntimeError:
                continue
            _profiler.step()
        _profiler.stop()
        """,
    "an attack loop in evaluation": """
        def attack():
            for x in test:
                loss(x).backward()
        _profiler.start()
        for x in data:
            loss(x).backward()
            opt.step()
            _profiler.step()
        _profiler.stop()
        """,
    "backward hidden in a helper from elsewhere": """
        sgd = torch.optim.SGD(weights)
        _profiler.start()
        for x in data:
            accumulate(x)
            sgd.step()
            _profiler.step()
        _profiler.stop()
        """,
    "a batch loop that another file calls each epoch": """
        def train_one_epoch():
            _profiler.start()
            for x in data:
                loss(x).backward()
                _profiler.step()
        """,
    "a main function that another file calls": """
        def main():
            _profiler.start()
            for x in data:
                loss(x).backward()
                _profiler.step()
            _profiler.stop()
        """,
    "a compiled step": """
        def step(x):
            if x:
                loss(x).backward()
        fast = torch.compile(step)
        _profiler.start()
        for x in data:
            fast(x)
            _profiler.step()
        _profiler.stop()
        """,
    "two phases share the one profiler": """
        _profiler.start()
        for x in warm_up:
            loss(x).backward()
            _profiler.step()
        _profiler.start()
        for x in data:
            loss(x).backward()
            _profiler.step()
        """,
}


def lines(source):
    return [line for line in source.splitlines() if line]


@pytest.mark.parametrize("name", CASES)
def test_placement(name):
    expected = "import torch\n" + text(CASES[name])
    source = re.sub(r"(?m)^ *_profiler\.\w+\(\)\n", "", expected)
    assert_leaves(source)
    result = rewrite(source, instrument=True)
    inserted = re.search(r"class _Training.*= _TrainingProfiler\(\)", result.source, re.S).group()
    script = lines(result.source.replace(inserted, ""))
    assert script == ["import atexit", "import gc", "import os", "import sys", *lines(expected)]


def test_a_one_line_loop_opens_up():
    assert_instruments(
        "import torch\nfor x in data: loss(x).backward(); opt.step()  # train\n",
        """
        import torch
        _profiler.start()
        for x in data:  # train
            loss(x).backward()
            opt.step()
            _profiler.step()
        _profiler.stop()
        """,
        instrument=True,
    )


def test_the_step_stays_outside_a_pair_that_became_a_block():
    assert_instruments(
        """
        import smprof, torch
        for x in data:
            h = smprof.annotation_begin("step")
            loss(x).backward()
            if done():
                break
            smprof.annotation_end(h)
        """,
        """
        import torch
        _profiler.start()
        for x in data:
            with torch.profiler.record_function("step"):
                loss(x).backward()
                if done():
                    break
            _profiler.step()
        _profiler.stop()
        """,
    )


@pytest.mark.parametrize(
    "profiled",
    [
        "from torch.profiler import profile as p\nwith p():",
        "with torch.autograd.profiler.emit_nvtx():",
        "import accelerate\nwith accelerator.profile():",
    ],
)
def test_a_script_that_profiles_gets_no_second_profiler(profiled):
    source = f"import torch\n{profiled}\n    for x in data:\n        loss(x).backward()\n"
    (finding,) = assert_leaves(source, instrument=True).findings
    assert "profiles already" in finding.message


@pytest.mark.parametrize(
    "source",
    [
        "for x in data:\n    env.step(x)\n    scheduler.step()\n    model.train()\n",
        "def helper():\n    return 1\n",
    ],
)
def test_other_loops_are_not_training(source):
    assert assert_leaves(f"import torch\n{source}", instrument=True).findings == ()


@pytest.mark.parametrize(
    "source",
    [
        "import torch\ndef step(x): loss(x).backward()\n",
        "import torch\nlosses = [loss(x).backward() for x in data]\n",
        "import torch\nwith maybe_profiling(args):\n    for x in data: loss(x).backward()\n",
        "import torch\nfor x in data: loss(x).backward(); prof.step()\n",
        "import torch\nThread(target=work)\ndef work():\n    for x in data: loss(x).backward()\n",
        "import torch, composer\ncomposer.Trainer().fit()\n",
        "import paddle\nfor x in data: loss(x).backward()\n",
    ],
)
def test_training_that_gets_no_profiler_is_reported(source):
    assert_leaves(source, [("no-profiler", 2)], instrument=True)


def test_inserted_names_avoid_the_scripts_own():
    source = """
        import torch
        os = sys = _profiler = _TrainingProfiler = "mine"
        for x in data:
        \tloss(x).backward()
        """
    result = rewrite(source, instrument=True)
    assert manual(result) == []
    assert "import os as _os\nimport sys as _sys\n" in result.source
    assert "_profiler2 = _TrainingProfiler2()\n" in result.source
    assert "    " not in result.source
