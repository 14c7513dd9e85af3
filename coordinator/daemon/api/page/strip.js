// One datasource as a strip of time. Drawing takes one pass over its intervals, and at most a rectangle for each pixel.
import { ticks } from "./axis.js";
import { byId, el, printable, update } from "./dom.js";
import * as format from "./format.js";
import { VERDICTS, colour, paint, prepare, urgencyOf } from "./verdicts.js";

// In CSS pixels.
const HEIGHT = 54;
const BAR_TOP = 4;
const BAR_HEIGHT = 30;
const TICK_ROOM = 120;
const SEPARATED_WIDTH = 5; // intervals at least this wide get a gap between them
const DRAG_DISTANCE = 6;
const CLICK_REACH = 4;

// The API cuts eternity down to these.
const EARLIEST = Date.parse("0001-01-01T00:00:00.000Z");
const LATEST = Date.parse("9999-12-31T23:59:59.999Z");
const NONE = -1;

/** Unpacks the runs of /v1/strips. */
function decode(runs, verdictNames) {
  const urgencies = verdictNames.map(urgencyOf);
  const intervals = { starts: [], ends: [], urgencies: [] };
  for (let i = 0, at = 0; i < runs.length; i += 4) {
    const [gap, length, count, verdict] = [runs[i], runs[i + 1], runs[i + 2], runs[i + 3]];
    at += gap;
    for (let n = 0; n < count; n++) {
      intervals.starts.push(at);
      intervals.ends.push((at += length));
      intervals.urgencies.push(urgencies[verdict]);
    }
  }
  return intervals;
}

/** All of the data but for eternity, and for strays in the far future, which would squeeze the rest into a pixel. */
function wholeRange({ starts, ends }, now) {
  const edges = [...starts, ...ends].filter((at) => at > EARLIEST && at < LATEST);
  const near = edges.filter((at) => at <= now + 366 * format.DAY);
  const shown = near.length >= 2 ? near : edges;
  if (shown.length < 2) return [(shown[0] ?? now) - format.DAY, (shown[0] ?? now) + format.DAY];
  return [shown.reduce((a, b) => Math.min(a, b)), shown.reduce((a, b) => Math.max(a, b))];
}

function describe(status) {
  const { forecast, verdicts } = status;
  const parts = [`${format.counted(status.segments, "segment")}, ${format.bytes(status.bytes)}`];
  if (status.managed)
    parts.push(`${format.count(verdicts.compacted.intervals)} of ${format.count(status.intervals)} compacted`);
  if (forecast.tasks > 0) parts.push(`${format.bytes(forecast.rewriteBytes)} to rewrite`);
  return [
    el("bdi.name", status.dataSource),
    !status.managed && el("span.tag", "unmanaged"),
    status.shadow && el("span.tag.warning", "shadow"),
    status.paused && el("span.tag.warning", "paused"),
    status.error != null && el("span.tag.bad", "broken config"),
    el("span.figures", parts.join(" · ")),
    status.losses.map((loss) => el("p.note", `Drops data: ${loss.message}`)),
    status.notes.map((note) => el("p.note", note)),
  ];
}

export class Strip {
  #name;
  #title = el("div.title");
  #canvas = el("canvas");
  #intervals = decode([], []);
  #whole = [0, 1];
  #preset = null; // the range that the page's buttons chose
  #zoom = null; // the range that was dragged out
  #selected = null; // [start, end]
  #drag = null; // {from, to}, in pixels
  #columns = new Int32Array(); // the interval that each pixel shows

  constructor(name) {
    this.#name = name;
    this.element = el("div.strip", this.#title, this.#canvas);
    const canvas = this.#canvas;
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = `Intervals of ${printable(name)}. The arrow keys select one.`;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", () => this.#release());
    canvas.addEventListener("pointercancel", () => {
      this.#drag = null;
    });
    canvas.addEventListener("pointerleave", () => {
      byId("tooltip").hidden = true;
    });
    canvas.addEventListener("dblclick", () => this.setRange(this.#preset, true));
    canvas.addEventListener("keydown", (event) => this.#step(event));
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  setStatus(status) {
    update(this.#title, describe(status));
  }

  setRuns(runs, verdictNames, now) {
    this.#intervals = decode(runs, verdictNames);
    this.#whole = wholeRange(this.#intervals, now);
    this.draw();
  }

  /** null shows all of the data. */
  setRange(range, endZoom) {
    if (endZoom) this.#zoom = null;
    else if (range === this.#preset) return;
    this.#preset = range;
    this.draw();
  }

  /** An ISO interval, or null. */
  setSelected(interval) {
    if (interval === null && this.#selected === null) return;
    this.#selected = interval?.split("/").map(Date.parse) ?? null;
    this.draw();
  }

  get #range() {
    return this.#zoom ?? this.#preset ?? this.#whole;
  }

  #xOf(at) {
    const [start, end] = this.#range;
    return Math.min(Math.max((at - start) / (end - start), 0), 1) * this.#columns.length;
  }

  /** [first, end): at least one pixel. */
  #pixelsOf(start, end) {
    const first = Math.min(Math.round(this.#xOf(start)), this.#columns.length - 1);
    return [first, Math.max(Math.round(this.#xOf(end)), first + 1)];
  }

  /** Returns the pixels at which a gap should set an interval off from the one before it. */
  #fillColumns() {
    const { starts, ends, urgencies } = this.#intervals;
    const [start, end] = this.#range;
    const columns = this.#columns;
    const gaps = [];
    for (let i = 0; i < starts.length && starts[i] < end; i++) {
      if (ends[i] <= start) continue;
      const [first, last] = this.#pixelsOf(starts[i], ends[i]);
      if (first > 0 && this.#xOf(ends[i]) - this.#xOf(starts[i]) >= SEPARATED_WIDTH) gaps.push(first);
      for (let x = first; x < last; x++)
        if (columns[x] === NONE || urgencies[i] > urgencies[columns[x]]) columns[x] = i;
    }
    return gaps;
  }

  #drawBar(context) {
    const gaps = this.#fillColumns();
    const width = this.#columns.length;
    const urgencyAt = (x) => this.#intervals.urgencies[this.#columns[x]];
    context.fillStyle = colour("sunken");
    context.fillRect(0, BAR_TOP, width, BAR_HEIGHT);
    for (let from = 0, to = 1; from < width; from = to++) {
      while (to < width && urgencyAt(to) === urgencyAt(from)) to++;
      if (this.#columns[from] !== NONE) paint(context, VERDICTS[urgencyAt(from)], from, BAR_TOP, to - from, BAR_HEIGHT);
    }
    for (const x of gaps) context.clearRect(x, BAR_TOP, 1, BAR_HEIGHT);
  }

  #drawAxis(context) {
    const width = this.#columns.length;
    const top = BAR_TOP + BAR_HEIGHT;
    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    context.fillStyle = colour("faint");
    for (const { at, label } of ticks(...this.#range, width / TICK_ROOM)) {
      const x = Math.round(this.#xOf(at));
      if (x + 4 + context.measureText(label).width > width) break;
      context.fillRect(x, top + 3, 1, 11);
      context.fillText(label, x + 4, top + 14);
    }
  }

  #drawMarks(context) {
    const [start, end] = this.#range;
    if (this.#selected && this.#selected[0] < end && this.#selected[1] > start) {
      const [first, last] = this.#pixelsOf(...this.#selected);
      const left = Math.max(first - 1, 1);
      context.strokeStyle = colour("text");
      context.lineWidth = 2;
      context.strokeRect(left, BAR_TOP - 2, Math.min(last + 1, this.#columns.length - 1) - left, BAR_HEIGHT + 4);
    }
    if (this.#isDragging) {
      context.fillStyle = colour("accent");
      context.globalAlpha = 0.3;
      context.fillRect(this.#drag.from, 0, this.#drag.to - this.#drag.from, BAR_HEIGHT + 2 * BAR_TOP);
    }
  }

  draw() {
    const width = this.#canvas.clientWidth;
    if (width === 0) return;
    this.#columns = new Int32Array(width).fill(NONE);
    const context = prepare(this.#canvas, width, HEIGHT);
    this.#drawBar(context);
    this.#drawAxis(context);
    this.#drawMarks(context);
  }

  get #isDragging() {
    return this.#drag !== null && Math.abs(this.#drag.to - this.#drag.from) >= DRAG_DISTANCE;
  }

  #indexNear(x) {
    for (let distance = 0; distance <= CLICK_REACH; distance++) {
      for (const column of [Math.floor(x) - distance, Math.floor(x) + distance]) {
        if ((this.#columns[column] ?? NONE) !== NONE) return this.#columns[column];
      }
    }
    return NONE;
  }

  #intervalText(index) {
    return [this.#intervals.starts[index], this.#intervals.ends[index]]
      .map((at) => new Date(at).toISOString())
      .join("/");
  }

  #select(index) {
    this.setSelected(this.#intervalText(index));
    location.hash = new URLSearchParams({ dataSource: this.#name, interval: this.#intervalText(index) });
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#drag = { from: event.offsetX, to: event.offsetX };
    this.#canvas.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (this.#drag) {
      this.#drag.to = Math.min(Math.max(event.offsetX, 0), this.#columns.length);
      this.draw();
    }
    const tooltip = byId("tooltip");
    const index = this.#isDragging ? NONE : this.#indexNear(event.offsetX);
    tooltip.hidden = index === NONE;
    if (index === NONE) return;
    update(
      tooltip,
      el("b", VERDICTS[this.#intervals.urgencies[index]].name),
      ` ${format.interval(this.#intervalText(index))}`,
    );
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
    tooltip.style.top = `${event.clientY + 18}px`;
  }

  #release() {
    if (this.#drag === null) return;
    const { from, to } = this.#drag;
    const [start, end] = this.#range;
    if (this.#isDragging) {
      const [first, last] = [Math.min(from, to), Math.max(from, to)].map(
        (x) => start + (x / this.#columns.length) * (end - start),
      );
      this.#zoom = [first, Math.max(last, first + format.MINUTE)];
    } else if (this.#indexNear(from) !== NONE) {
      this.#select(this.#indexNear(from));
    }
    this.#drag = null;
    this.draw();
  }

  #step(event) {
    const { starts } = this.#intervals;
    const last = starts.length - 1;
    const current = starts.indexOf(this.#selected?.[0]);
    const index = { ArrowLeft: current === NONE ? last : current - 1, ArrowRight: current + 1, Home: 0, End: last }[
      event.key
    ];
    if (index === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (index >= 0 && index <= last) this.#select(index);
  }
}
