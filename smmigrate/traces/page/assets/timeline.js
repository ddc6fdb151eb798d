// The timeline's state: the stretch in view, the selection and the search.

const SHORTEST_VIEW = 100;

class Timeline {
  constructor() {
    this.view = new TimelineCanvas(byId("canvas"), byId("scroller"));
    listenToTimeline(this);
  }

  // `id` is null for a rank whose timeline the page does not hold.
  async show(id) {
    if (id === this.id) return;
    this.id = id;
    this.data = null;
    byId("viewer").hidden = true;
    const data = id && (await TraceData.load(id));
    if (!data || id !== this.id) return;
    this.data = data;
    byId("viewer").hidden = false;
    const steps = data.steps.map((i) => new Option(data.nameOf(i), i));
    byId("step").replaceChildren(new Option("Jump to a step", ""), ...steps);
    byId("step").hidden = !steps.length;
    byId("python").parentElement.hidden = !data.styles.includes(STYLES.PYTHON_CALL);
    byId("python").checked = data.styles.length === 1;
    byId("timeline-legend").replaceChildren(legend(data.styles));
    this.layOut();
    this.reset();
  }

  layOut() {
    const { lanes, tooDeep } = this.data.layOut(byId("python").checked);
    byId("too-deep").textContent = tooDeep
      ? `Not drawn, since they lie over ${MAX_DEPTH} rows deep: ${format("count", tooDeep)}.`
      : "";
    this.view.arrange(this.data, lanes);
    this.select(undefined);
    this.search();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.data) this.view.draw(this.selected, this.linked, this.matches);
    });
  }

  setView(from, length) {
    const { view, data } = this;
    length = Math.min(Math.max(length, SHORTEST_VIEW), data.length);
    view.from = Math.min(Math.max(from, 0), data.length - length);
    view.to = view.from + length;
    byId("extent").textContent = `${nanoseconds(length)} from ${nanoseconds(view.from)}`;
    byId("tooltip").hidden = true;
    byId("step").value = "";
    this.redraw();
  }

  reset() {
    this.setView(0, this.data.complete || this.data.length);
  }

  // About `anchor`, or else the selection if it is in view, or else the middle.
  zoom(factor, anchor) {
    const { from, to } = this.view;
    const start = this.data.start[this.selected];
    anchor ??= start >= from && start <= to ? start : (from + to) / 2;
    const length = Math.max((to - from) / factor, SHORTEST_VIEW);
    this.setView(anchor - ((anchor - from) * length) / (to - from), length);
  }

  pan(pixels) {
    const { from, to, perPixel } = this.view;
    this.setView(from + pixels * perPixel, to - from);
  }

  fit(events, margin = 0.05) {
    const from = events.reduce((least, i) => Math.min(least, this.data.start[i]), Infinity);
    const length = events.reduce((most, i) => Math.max(most, this.data.end(i)), 0) - from;
    const shown = Math.max(length * (1 + 2 * margin), SHORTEST_VIEW);
    this.setView(from - (shown - length) / 2, shown);
  }

  select(i) {
    this.selected = i;
    this.linked = i === undefined ? [] : this.data.linked(i);
    byId("selection").hidden = i === undefined;
    byId("follow").hidden = byId("fit").hidden = !this.linked.length;
    if (i !== undefined) {
      const link = element("p", {}, linkSentence(this.data, i, this.linked));
      byId("details").replaceChildren(...eventSummary(this.data, i), link);
      byId("follow").textContent = this.data.launch[i] < 0 ? "Go to its GPU work" : "Go to its launch";
    }
    this.redraw();
  }

  // Selects an event, and moves only as far as it takes to see it.
  reveal(i) {
    const { view, data } = this;
    if (!(view.rowOf[i] >= 0)) return;
    this.select(i);
    const length = view.to - view.from;
    if (data.end(i) < view.from || data.start[i] > view.to) {
      this.setView(data.start[i] - length / 3, length);
    }
    const top = view.top(i);
    view.scroller.scrollTop += Math.min(top - RULER, 0) + Math.max(top + ROW - view.height, 0);
  }

  // To a neighbour of the selection in its row, or in the row above or below.
  move(along, down) {
    const { view, data, selected } = this;
    if (selected === undefined) return this.reveal(view.rows[0]?.nearest(view.from));
    const row = view.rows[view.rowOf[selected] + down];
    if (along) this.reveal(row.events[row.events.indexOf(selected) + along]);
    else this.reveal(row?.nearest(Math.max(data.start[selected], view.from)));
  }

  search(exact = false) {
    const { view, data } = this;
    const text = byId("find").value;
    const part = text.toLowerCase();
    const hit = data.names.map((name) => (exact ? name === text : name.toLowerCase().includes(part)));
    const test = (i) => hit[data.name[i]] && view.rowOf[i] >= 0;
    this.matches = text ? view.rows.map((row) => new Row(data, row.events.filter(test))) : null;
    this.found = text ? data.where(test) : [];
    byId("found").textContent = text ? `${format("count", this.found.length)} found` : "";
    this.redraw();
  }

  nextMatch() {
    const next = this.found[(this.found.indexOf(this.selected) + 1) % this.found.length];
    if (next === undefined) return;
    this.fit([next], 2);
    this.reveal(next);
  }

  locate(name) {
    byId("timeline").scrollIntoView();
    if (!this.data) return;
    byId("find").value = name;
    this.search(true);
    this.select(undefined);
    this.nextMatch();
    byId("canvas").focus({ preventScroll: true });
  }
}
