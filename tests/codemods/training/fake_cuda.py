"""A torch.cuda that keeps a diary of NVTX ranges and of the capture window."""

from types import SimpleNamespace as Fake


def fake_cuda(events):
    def begin(label):
        events.append(("begin", label))
        return label

    return Fake(
        is_available=lambda: True,
        synchronize=lambda: events.append(("synchronize",)),
        cudart=lambda: Fake(
            cudaProfilerStart=lambda: events.append(("capture", "on")),
            cudaProfilerStop=lambda: events.append(("capture", "off")),
        ),
        nvtx=Fake(
            range_push=lambda label: events.append(("push", label)),
            range_pop=lambda: events.append(("pop",)),
            range_start=begin,
            range_end=lambda label: events.append(("end", label)),
        ),
    )


def assert_balanced(events):
    """Every push has its pop, and every start of the capture has its stop."""
    depth = 0
    for kind, *_ in events:
        depth += {"push": 1, "pop": -1}.get(kind, 0)
        assert depth >= 0, events
    assert depth == 0, events
    captures = [event[1] for event in events if event[0] == "capture"]
    assert captures == ["on", "off"] * (len(captures) // 2), events
