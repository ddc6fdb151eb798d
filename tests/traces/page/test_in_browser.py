"""The page as a person uses it. A browser is slow to start, so each test walks through a lot."""

from dataclasses import replace

from smmigrate.cli.output import printable
from smmigrate.traces.compare import compare
from smmigrate.traces.events import Device, Kind
from smmigrate.traces.figures import measure
from smmigrate.traces.findings.finding import Finding
from smmigrate.traces.page import render_page
from smmigrate.traces.page.timeline import timeline
from smmigrate.traces.report import Rank, build_report
from tests.support.browser import browser, opened, settle
from tests.support.traces import (
    Row,
    annotation,
    call,
    kernel,
    make_trace,
    operator,
    step,
    training_rows,
)

MARKUP = [
    "</script><script>document.title='ran'</script><!--",
    "<img src=x onerror=\"document.title='ran'\">",
    "<b>bold</b> &amp; $& $x @text0 @{label}{safe}",
    "$$x^2$$",
    "line\u2028break \ud800 {{ 7 * 7 }} {% raw %} ${alert(1)} %{x}",
]
LINK_PIXELS = """canvas => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  return pixels.filter((pixel) => pixel === 0xff5c17d1).length;
}"""


def report_of(traces, source="trace.json", warnings=()):
    ranks = (Rank(rank, source, measure(trace), trace.host) for rank, trace in enumerate(traces))
    return build_report(ranks, warnings)


def written(path, traces, baseline=None, max_events=1000, finding="Slow", **more):
    found = Finding("input-bound", finding, 1500, 50, finding, finding, (0, 1))
    report = replace(report_of(traces, **more), findings=(found,))
    comparison = baseline and compare(report, report_of(baseline))
    timelines = [timeline(trace, max_events) for trace in traces]
    path.write_text(render_page(report, timelines, comparison), encoding="utf-8")
    return path


def names(page, tables="#tables"):
    return page.locator(f"{tables} td.name span").all_text_contents()


def hover(page, name, fraction):
    """Run the pointer down the timeline, `fraction` of the way along, until it names `name`."""
    page.locator("#canvas").scroll_into_view_if_needed()
    box = page.locator("#canvas").bounding_box()
    x = box["x"] + 190 + (box["width"] - 190) * fraction
    for down in range(37, int(box["height"]), 17):
        page.mouse.move(x, box["y"] + down)
        if page.locator("#tooltip:visible .event-name").all_text_contents() == [name]:
            return x, box["y"] + down
    raise AssertionError(f"{name} is not there")


def test_figures_tables_and_ranks(tmp_path):
    short = make_trace([*training_rows(1, 50), *(kernel(f"k{n}", 900, n) for n in range(30))])
    traces = [make_trace(training_rows()), short]
    path = written(tmp_path / "page.html", traces, warnings=["rank 1 is cut short"])
    with browser() as chromium, opened(chromium, path) as page:
        assert page.locator("h2").first.inner_text() == "Findings"
        assert page.inner_text("#findings .stake").split()[:3] == ["1.50", "ms", "50.0%"]
        assert page.inner_text("#findings h3") == "Slow ranks 0-1"
        assert page.get_by_text("rank 1 is cut short").is_visible()
        assert page.locator("#charts .bk-Figure").count() == page.locator("figure").count() > 5
        assert page.locator("#tables .range").inner_text() == "1\u201320 of 33"
        page.click("#tables .next")
        assert names(page)[-2:] == ["k1", "k0"]
        page.locator("#tables .search").press_sequentially("K2")
        page.click("#tables th >> text=Name")
        assert names(page) == ["k2", *(f"k{n}" for n in range(20, 30))]
        page.fill("#tables .search", "absent")
        assert page.locator("#tables .range").inner_text() == "No row matches"
        page.fill("#tables .search", "")

        page.select_option("#rank", label="Rank 0")
        settle(page)
        assert page.locator(".card:has-text('GPU active') .figure").inner_text() == "65.9%"
        assert names(page) == ["sgemm", "ncclDevKernel_AllReduce", "relu"]
        page.click("#tables th >> text=Total")
        page.click("#tables th >> text=Total")
        assert names(page) == ["relu", "ncclDevKernel_AllReduce", "sgemm"]
        assert page.locator("[aria-sort=ascending]").inner_text() == "Total"
        cells = page.locator("#tables tbody tr").last.locator("td").all_inner_texts()
        assert cells[1:4] == ["3", "900 µs", "50.0%"]

        page.locator("[role=tab]").first.press("ArrowRight")
        assert names(page)[0] == "backward"
        page.locator(".locate").first.click()
        assert page.inner_text("#found") == "3 found"
        assert "Launched 2 GPU events, whose times add up to 300 µs" in page.inner_text("#details")


def test_the_timeline(tmp_path):
    rows = [
        *training_rows(),
        step(5, 3000, 1000),
        call("cudaGraphLaunch", 3100, 50, correlation=99),
        *(kernel("in graph", 3200 + 20 * n, 10, correlation=99) for n in range(30)),
        Row(Kind.PYTHON_CALL, "train.py(3): main", 0, 4000),
    ]
    path = written(tmp_path / "page.html", [make_trace(rows)])
    with browser() as chromium, opened(chromium, path) as page:
        assert not page.is_visible("#rank")
        assert page.inner_text("#extent") == "4.00 ms from 0 µs"
        assert page.eval_on_selector("#canvas", LINK_PIXELS) == 0

        x, y = hover(page, "sgemm", 1300 / 4000)
        assert "Kernel · 300 µs · starts at 1.140 ms" in page.inner_text("#tooltip")
        page.mouse.click(x, y)
        settle(page)
        assert "Launched by cudaLaunchKernel. It started 8.00 µs" in page.inner_text("#details")
        assert page.eval_on_selector("#canvas", LINK_PIXELS) > 0
        page.keyboard.press("Enter")
        assert "Launched sgemm, which ran for 300 µs" in page.inner_text("#details")
        page.keyboard.press("ArrowUp")
        assert page.inner_text("#details .event-name") == "aten::mm"
        page.keyboard.press("ArrowUp")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#details .event-name") == "backward"
        page.keyboard.press("Escape")
        assert not page.is_visible("#details")

        page.mouse.click(*hover(page, "cudaGraphLaunch", 3120 / 4000))
        assert "Launched 30 GPU events" in page.inner_text("#details")
        page.click("#fit")
        assert page.inner_text("#extent") == "759 µs from 3.07 ms"

        page.select_option("#step", label="ProfilerStep#3")
        assert page.inner_text("#extent") == "1.04 ms from 980 µs"
        page.click("#reset")
        x, y = hover(page, "ProfilerStep#4", 0.625)
        page.keyboard.down("Control")
        page.mouse.wheel(0, -120)
        page.keyboard.up("Control")
        settle(page)
        assert page.inner_text("#extent") == "2.00 ms from 1.25 ms"
        page.mouse.down()
        page.mouse.move(1, y, steps=2)
        page.mouse.up()
        assert page.inner_text("#extent") == "2.00 ms from 2.00 ms"
        for _ in range(20):
            page.keyboard.press("w")
        assert page.inner_text("#extent").startswith("0.10 µs")
        page.keyboard.press("0")

        page.locator("#find").press_sequentially("train.py")
        assert page.inner_text("#found") == "0 found"
        page.check("#python")
        assert page.inner_text("#found") == "1 found"
        page.press("#find", "Enter")
        assert page.inner_text("#details .event-name") == "train.py(3): main"
        page.mouse.dblclick(*hover(page, "relu", 490 / 4000))
        assert page.inner_text("#extent") == "110 µs from 435 µs"


def test_names_stay_text(tmp_path):
    rows = []
    for n, name in enumerate(MARKUP):
        at, time = 1000 * n, 900 - n
        rows += [kernel(name, at, time), annotation(name, at, time), Row(Kind.STEP, name, at, 999)]
    trace = make_trace(rows, host=MARKUP[1], devices=[Device(0, MARKUP[1])])
    baseline = [make_trace([step(1, 0, 999), kernel(MARKUP[1], 0, 5)])]
    words = {"source": MARKUP[1], "warnings": MARKUP, "finding": " ".join(MARKUP)}
    path = written(tmp_path / "page.html", [trace], baseline, **words)
    texts = list(map(printable, MARKUP))
    with browser() as chromium, opened(chromium, path) as page:
        assert names(page) == texts
        assert page.text_content("#findings h3") == " ".join(texts)
        assert page.locator("details p").all_text_contents() == texts
        assert page.locator("#step option").all_text_contents()[1:] == texts
        page.click("#change-tables >> role=tab[name=/Kernels/]")
        assert sorted(names(page, "#change-tables")) == sorted(texts)

        chart = page.locator("figure:has(h3:text-is('Top kernels')) .plot")
        for n, text in enumerate(texts):
            chart.hover(position={"x": 450, "y": 17 + 24 * n})
            value = page.locator(".bk-tooltip-row-value", has_text=f"{900 - n} µs")
            value.wait_for()
            assert page.locator(".bk-tooltip-row-value").first.text_content().rstrip() == text
            page.mouse.click(*hover(page, text, (n + 0.5) / 5))
            assert page.text_content("#details .event-name") == text
            assert page.locator("img, b").count() == 0
        assert page.title() == f"Profile: {MARKUP[1]}"


def test_small_and_cut_traces_in_a_narrow_dark_window(tmp_path):
    cpu = make_trace([operator("aten::mm", 10 * n, 5) for n in range(20)])
    instant = make_trace([kernel("k", 0, 0)])
    path = written(tmp_path / "page.html", [cpu, instant, make_trace([])], [cpu], max_events=10)
    window = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with browser() as chromium, opened(chromium, path, **window) as page:
        assert "leaves out 10 events after the first 51.3%" in page.inner_text("#timeline-note")
        assert page.inner_text("#extent") == "100 µs from 0 µs"
        for rank in ("Rank 2", "Rank 1", "Rank 0"):
            page.select_option("#rank", label=rank)
            settle(page)
            assert page.is_visible("#canvas") == (rank != "Rank 2")
            assert not {"NaN", "undefined", "null"} & set(page.inner_text("main").split())
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        picture = "canvas => canvas.toDataURL()"
        dark = page.eval_on_selector("#canvas", picture)
        page.emulate_media(color_scheme="light")
        settle(page)
        assert page.eval_on_selector("#canvas", picture) != dark
