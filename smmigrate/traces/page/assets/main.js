// Fills the page with the view that the rank picker names.

function cardElement({ title, figure, note }) {
  const words = note.map((part) => (typeof part === "string" ? part : format(...part)));
  return element(
    "div",
    { className: "card" },
    element("dt", {}, title),
    element("dd", { className: `figure ${changeClass(...figure)}` }, format(...figure)),
    element("dd", {}, words.join(" ")),
  );
}

async function showChanges() {
  const changes = await unpackJson("changes");
  byId("change-cards").replaceChildren(...changes.cards.map(cardElement));
  new Tables(byId("change-tables")).show(changes.tables);
  await new Charts(byId("change-charts")).show(changes.charts);
}

async function start() {
  Bokeh.set_log_level("warn");
  const picker = byId("rank");
  const timeline = new Timeline();
  const charts = new Charts(byId("charts"));
  const tables = new Tables(byId("tables"), (name) => timeline.locate(name));

  async function showPicked() {
    const id = picker.value;
    document.body.ariaBusy = "true";
    const view = await unpackJson(id);
    if (id !== picker.value) return;
    byId("scope").textContent = view.scope;
    byId("cards").replaceChildren(...view.cards.map(cardElement));
    byId("timeline-scope").textContent = view.timeline_scope ?? "";
    byId("timeline-note").textContent = view.timeline_note;
    byId("timeline-note").hidden = !view.timeline_note;
    byId("breakdown").hidden = !view.charts.length;
    tables.show(view.tables);
    await Promise.all([timeline.show(view.timeline), charts.show(view.charts)]);
    if (id === picker.value) document.body.ariaBusy = "false";
  }

  picker.onchange = showPicked;
  await Promise.all([byId("changes") && showChanges(), showPicked()]);
}

start().catch((error) => {
  byId("failure").hidden = false;
  throw error;
});
