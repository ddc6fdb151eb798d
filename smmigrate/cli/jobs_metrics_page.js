// Draws the charts that jobs_metrics_html.py describes. No name of the user's reaches Bokeh.

function addLine(plot, line, grid) {
  const all = line.values.map((value, n) => [(grid.start + n * grid.period) * 1000, value ?? NaN]);
  const known = all.filter(([, value]) => !Number.isNaN(value));
  // A job logs its own metrics when it likes, so a blank there is no gap.
  const path = line.host ? all : known;
  const dash = line.dashed ? "dotted" : "solid";
  const style = { line_color: line.colour, line_width: 1.5, line_dash: dash };
  plot.line(path.map(([time]) => time), path.map(([, value]) => value), style);
  const data = {
    x: known.map(([time]) => time),
    y: known.map(([, value]) => value),
    text: known.map(([time, value]) => {
      return `${new Date(time).toISOString().slice(5, 16).replace("T", " ")} ${line.host} ${value}`;
    }),
  };
  // Dots show a reading that has no neighbour.
  const source = new Bokeh.ColumnDataSource({ data });
  const size = known.length > 60 ? 2 : 5;
  return plot.scatter({ field: "x" }, { field: "y" }, { source, size, color: line.colour });
}

function chartPlot(chart, { grid, interruptions }, times) {
  const zoom = new Bokeh.BoxZoomTool({ dimensions: "width" });
  const plot = Bokeh.Plotting.figure({
    height: 200,
    sizing_mode: "stretch_width",
    x_axis_type: "datetime",
    x_range: times,
    ...(chart.top ? { y_range: [-2, chart.top + 2] } : {}),
    tools: [zoom],
    toolbar_location: null,
    outline_line_color: null,
  });
  plot.toolbar.active_drag = zoom;
  plot.xaxis.formatter = new Bokeh.DatetimeTickFormatter({
    minsec: "%H:%M:%S",
    minutes: "%H:%M",
    hours: "%d %b %H:%M",
    days: "%d %b",
  });
  for (const axis of [plot.xaxis, plot.yaxis]) {
    axis.axis_line_color = axis.major_tick_line_color = axis.minor_tick_line_color = null;
    axis.major_label_text_color = "#556070";
  }
  for (const [start, end] of interruptions) {
    const edges = { left: start * 1000, right: end * 1000 };
    plot.add_layout(new Bokeh.BoxAnnotation({ ...edges, fill_color: "#556070", fill_alpha: 0.15 }));
  }
  const renderers = chart.lines.map((line) => addLine(plot, line, grid));
  plot.add_tools(new Bokeh.HoverTool({ renderers, tooltips: [["UTC", "@text"]] }));
  return plot;
}

async function draw() {
  const data = await unpackJson("metrics");
  if (!data.charts.length) return;
  const whole = { start: data.grid.start * 1000, end: data.grid.end * 1000 };
  const times = new Bokeh.Range1d(whole);
  // One document, since the charts share their range.
  const shared = new Bokeh.Document();
  const frames = [...document.querySelectorAll(".plot")];
  for (const chart of data.charts) shared.add_root(chartPlot(chart, data, times));
  await Bokeh.embed.add_document_standalone(shared, document.body, frames);
  for (const frame of frames) {
    frame.addEventListener("dblclick", () => times.setv(whole));
    frame.ariaBusy = "false";
  }
}

draw();
