"""Time the page of `report --html` in Chromium: loading it, and each frame of a zoom.

    python benchmarks/page.py TRACE

The trace is used as it is, repeated along its time axis, and as every one of many ranks. Loading
lasts until the last chart is drawn, in a browser that is already running. Needs playwright, and
chromium on PATH. Exits 1 if a target is missed.
"""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from tabulate import tabulate

from smmigrate.sandbox import guard
from smmigrate.traces.events import NO_CORRELATION, Events, Trace
from smmigrate.traces.figures import measure
from smmigrate.traces.page import render_page
from smmigrate.traces.page.timeline import timeline
from smmigrate.traces.readers import read_traces
from smmigrate.traces.report import Rank, build_report

LOAD_TARGET_S = 3.0
FRAME_TARGET_MS = 50.0
RUNS = 3
FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
# Twelve halvings and back. Each is timed from the key to the end of the frame that shows it.
ZOOM = """async () => {
  const canvas = document.getElementById("canvas");
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  canvas.scrollIntoView();
  await frame();
  const times = [];
  for (const key of "w".repeat(12) + "s".repeat(12)) {
    const before = performance.now();
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
    await frame();
    times.push(performance.now() - before);
  }
  return times;
}"""


def repeated(trace: Trace, times: int) -> Trace:
    """The trace again and again along its time axis."""
    events = trace.events
    columns = {name: np.tile(column, times) for name, column in vars(events).items()}
    copy = np.repeat(np.arange(times), len(events))
    columns["start"] += copy * ((events.start + events.duration).max() - events.start.min())
    linked = columns["correlation"] != NO_CORRELATION
    columns["correlation"] += linked * copy * (events.correlation.max() + 1)
    return replace(trace, events=Events(**columns))


def write(trace: Trace, ranks: int, path: Path) -> float:
    """Returns the seconds that one timeline and the page took."""
    figures = measure(trace)
    report = build_report(Rank(rank, f"rank-{rank}.json", figures) for rank in range(ranks))
    before = time.perf_counter()
    path.write_text(render_page(report, [timeline(trace)] * ranks), encoding="utf-8")
    return time.perf_counter() - before


def load_and_zoom(browser: Any, path: Path) -> tuple[float, list[float]]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    before = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("body[aria-busy=false]")
    result = time.perf_counter() - before, page.evaluate(ZOOM)
    page.close()
    return result


def main() -> int:
    guard.install()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    trace = read_traces(parser.parse_args().trace)[0]
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    cases = {"The trace": (1, 1), "40 times as long": (40, 1), "128 ranks": (1, 128)}
    rows, met = [], True
    sync_playwright = import_module("playwright.sync_api").sync_playwright
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        path = Path(folder, "page.html")
        for name, (times, ranks) in cases.items():
            writing = write(repeated(trace, times), ranks, path)
            runs = [load_and_zoom(browser, path) for _ in range(RUNS)]
            load = median(seconds for seconds, _ in runs)
            slowest = median(max(frames) for _, frames in runs)
            frame = median(each for _, frames in runs for each in frames)
            met &= load <= LOAD_TARGET_S and frame <= FRAME_TARGET_MS
            events, size = len(trace.events) * times * ranks, path.stat().st_size / 1e6
            figures = (f"{size:.1f} MB", f"{writing:.2f} s", f"{load:.1f} s")
            rows.append((name, f"{events:,}", *figures, f"{frame:.0f} ms", f"{slowest:.0f} ms"))
    headers = ["", "Events", "Page", "Writing", "Loading", "Zoom frame", "Slowest frame"]
    print(tabulate(rows, headers, "github"))
    targets = f"{LOAD_TARGET_S:g} s to load and {FRAME_TARGET_MS:g} ms a frame"
    print(f"\nThe targets of {targets} are {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
