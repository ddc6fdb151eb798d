// Draws the charts that charts.py describes, with BokehJS.

const BAR_HEIGHT = 24;
const CHART_HEIGHT = 230;
const CHARACTER_WIDTH = 6.2;

class Charts {
  constructor(holder) {
    this.holder = holder;
    this.charts = [];
    this.views = [];
    onThemeChange(() => this.show(this.charts));
  }

  async show(charts) {
    const figures = charts.map(chartFigure);
    this.charts = charts;
    for (const view of this.views.splice(0)) view.remove();
    this.holder.replaceChildren(...figures);
    for (const [index, figure] of figures.entries()) {
      await new Promise((resume) => setTimeout(resume)); // The page answers between charts.
      if (!figure.isConnected) return;
      const frame = figure.querySelector(".plot");
      const plot = PLOTTERS[charts[index].kind](charts[index], frame.clientWidth);
      const view = await Bokeh.Plotting.show(plot, frame);
      if (!figure.isConnected) return view.remove();
      this.views.push(view);
      frame.ariaBusy = "false";
    }
  }
}

function chartHeight(chart) {
  return chart.kind === "bars" ? chart.labels.length * BAR_HEIGHT + 52 : CHART_HEIGHT;
}

function chartFigure(chart) {
  const spoken = chart.labels.slice(0, 12).map((_, index) => pointText(chart, index).join(": "));
  const frame = element("div", {
    className: "plot",
    role: "img",
    ariaBusy: "true",
    ariaLabel: [chart.title, ...spoken].join(". "),
  });
  frame.style.height = `${chartHeight(chart)}px`;
  const caption = element("figcaption", {}, element("h3", {}, chart.title), chart.note);
  return element("figure", {}, caption, frame, chart.series.length > 1 && legend(chart.series));
}

function pointText(chart, index) {
  const label = chart.labels[index];
  const name = chart.kind === "lines" ? format("time", label) : shortened(label, 160);
  return [name, ...chart.series.map((each) => format(chart.unit, each.values[index]))];
}

// Names reach Bokeh only as factors and column values, which it never reads as markup or TeX.
function basePlot(chart, options) {
  const peak = Math.max(...chart.series.flatMap((each) => each.values.map(Math.abs)));
  const [size, symbol] = scaleOf(chart.unit.split(" ")[0], peak);
  const texts = chart.labels.map((_, index) => pointText(chart, index));
  const data = { label: texts.map((text) => text[0]) };
  chart.series.forEach((each, number) => {
    data[`value${number}`] = each.values.map((value) => (value ?? NaN) / size);
    data[`text${number}`] = texts.map((text) => text[number + 1]);
  });
  const plot = Bokeh.Plotting.figure({
    height: chartHeight(chart),
    sizing_mode: "stretch_width",
    tools: [],
    toolbar_location: null,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    ...options,
  });
  for (const axis of [plot.xaxis, plot.yaxis]) {
    axis.axis_line_color = axis.major_tick_line_color = axis.minor_tick_line_color = null;
    axis.major_label_text_color = axis.axis_label_text_color = colour("quiet");
    axis.major_label_text_font = axis.axis_label_text_font = "system-ui, sans-serif";
    axis.major_label_text_font_size = axis.axis_label_text_font_size = "11px";
    axis.axis_label_text_font_style = "normal";
  }
  const across = chart.kind === "bars";
  (across ? plot.xaxis : plot.yaxis).axis_label = symbol;
  plot.xgrid.grid_line_color = across ? colour("line") : null;
  plot.ygrid.grid_line_color = across ? null : colour("line");
  return { plot, data };
}

function addTooltip(plot, chart, renderers, mode = "mouse") {
  const values = chart.series.map((each, number) => [each.name, `@text${number}`]);
  const tooltips = [[chart.label_name, "@label"], ...values];
  plot.add_tools(new Bokeh.HoverTool({ tooltips, renderers, mode, attachment: "vertical" }));
}

// Factors must differ, and two names may be alike once they are cut.
function factorsOf(labels, length) {
  const seen = new Set();
  return labels.map((label) => {
    let factor = shortened(label, length);
    while (seen.has(factor)) factor += "\u200b";
    seen.add(factor);
    return factor;
  });
}

function plotBars(chart, width) {
  const factors = factorsOf(chart.short_labels, Math.floor((0.52 * width) / CHARACTER_WIDTH));
  const { plot, data } = basePlot(chart, { y_range: [...factors].reverse() });
  const [series] = chart.series;
  const fills = chart.labels.map((_, index) => colour(chart.colours[index] ?? series.colour));
  const source = new Bokeh.ColumnDataSource({ data: { ...data, factors, fills } });
  const bars = plot.hbar({
    source,
    y: { field: "factors" },
    right: { field: "value0" },
    height: 0.68,
    color: { field: "fills" },
    line_color: null,
  });
  if (series.values.every((value) => value >= 0)) plot.x_range.start = 0;
  addTooltip(plot, chart, [bars]);
  return plot;
}

// Side by side for "columns", and one on another for "stacks".
function plotColumns(chart, width) {
  const count = chart.labels.length;
  const { plot, data } = basePlot(chart, { x_range: [-0.6, count - 0.4] });
  const stacked = chart.kind === "stacks";
  const thickness = stacked ? 0.7 : 0.78 / chart.series.length;
  let floor = Array(count).fill(0);
  const renderers = chart.series.map((series, number) => {
    const shift = stacked ? 0 : (number - (chart.series.length - 1) / 2) * thickness;
    const bottom = floor;
    const top = data[`value${number}`].map((value, index) => bottom[index] + (value || 0));
    if (stacked) floor = top;
    const x = top.map((_, index) => index + shift);
    return plot.vbar({
      source: new Bokeh.ColumnDataSource({ data: { ...data, x, top, bottom } }),
      x: { field: "x" },
      top: { field: "top" },
      bottom: { field: "bottom" },
      width: thickness,
      color: colour(series.colour),
      line_color: null,
    });
  });
  const every = Math.ceil((count * 56) / width);
  const ticks = [...chart.labels.keys()].filter((index) => index % every === 0);
  const tickLabel = (index) => new Bokeh.PlainText({ text: shortened(chart.labels[index], 9) });
  plot.xaxis.ticker = new Bokeh.FixedTicker({ ticks });
  plot.xaxis.major_label_overrides = new Map(ticks.map((index) => [index, tickLabel(index)]));
  plot.xaxis.axis_label = chart.label_name;
  plot.y_range.start = 0;
  addTooltip(plot, chart, renderers);
  return plot;
}

// The labels are times.
function plotLines(chart) {
  const { plot, data } = basePlot(chart, {});
  const [size, symbol] = scaleOf("time", chart.labels.at(-1));
  const x = chart.labels.map((time) => time / size);
  const source = new Bokeh.ColumnDataSource({ data: { ...data, x } });
  const lines = chart.series.map((series, number) =>
    plot.line({
      source,
      x: { field: "x" },
      y: { field: `value${number}` },
      color: colour(series.colour),
      line_width: 1.5,
    }),
  );
  plot.xaxis.axis_label = symbol;
  plot.x_range.range_padding = plot.y_range.start = 0;
  addTooltip(plot, chart, lines.slice(0, 1), "vline");
  return plot;
}

const PLOTTERS = { bars: plotBars, columns: plotColumns, stacks: plotColumns, lines: plotLines };
