// One datasource as a strip of time. Drawing takes one pass over its intervals, and at most a rectangle for each pixel.
import { choose, currentSelection, selecting, zoomOf, zooming } from "./address.js";
import { ticks } from "./axis.js";
import { prose } from "./commands.js";
import { byId, el, link, printable, update } from "./dom.js";
import * as format from "./format.js";
import { endOf, isoInterval } from "./runs.js";
import { VERDICTS, colour, paint, prepare } from "./verdicts.js";

// In CSS pixels.
const HEIGHT = 54;
const BAR_TOP = 4;
const BAR_HEIGHT = 30;
const TICK_ROOM = 120;
const SEPARATED_WIDTH = 5; // intervals at least this wide get a gap between them
const PRESSING_WIDTH = 7; // the least of an interval that needs a person
const DRAG_DISTANCE = 6;
const CLICK_REACH = 4;

const NONE = -1;
const MAX_STRAYS = 3;
const NO_VERDICTS = { runs: [], range: [0, format.DAY], strays: [] };

function intervalsOf(runs) {
  const intervals = { starts: [], ends: [], urgencies: [] };
  for (const { start, length, count, urgency } of runs) {
    for (let n = 0; n < count; n++) {
      intervals.starts.push(start + n * length);
      intervals.ends.push(start + (n + 1) * length);
      intervals.urgencies.push(urgency);
    }
  }
  return intervals;
}

/** The range, or else one of its length that has the selection in its middle. */
function rangeWith([start, end], selected) {
  if (selected === null || (selected[0] < end && selected[1] > start) || selected.some(Number.isNaN))
    return [start, end];
  const middle = (selected[0] + selected[1]) / 2;
  return [middle - (end - start) / 2, middle + (end - start) / 2];
}

function strayLinks(dataSource, strays) {
  const links = strays.slice(0, MAX_STRAYS).map((run) => {
    const interval = isoInterval(run.start, endOf(run));
    return [" ", link({ dataSource, interval }, format.interval(interval))];
  });
  return el("p.note", "Too far from the rest to draw beside it:", links, strays.length > MAX_STRAYS && " and more");
}

function describe(status, strays) {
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
    status.notes.map((note) => el("p.note", prose(note))),
    strays.length > 0 && strayLinks(status.dataSource, strays),
  ];
}

export class Strip {
  isPanned = false; // away from the range that was asked for, to show the selection
  #name;
  #title = el("div.title");
  #canvas = el("canvas");
  #verdicts = NO_VERDICTS;
  #intervals = intervalsOf([]);
  #range = NO_VERDICTS.range;
  #selected = null; // [start, end]
  #drag = null; // {from, to}, in pixels
  #hasDragged = false; // then the click that follows selects nothing
  #lastClick = null; // {gesture, before}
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
    canvas.addEventListener("click", (event) => this.#click(event));
    canvas.addEventListener("keydown", (event) => this.#step(event));
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /** `verdicts` come from readRuns(). A null `range` shows all of the data. `selected` is an ISO interval, or null. */
  show({ status, verdicts = NO_VERDICTS, range, selected }) {
    update(this.#title, describe(status, verdicts.strays));
    const look = () => `${this.#range} ${this.#selected}`;
    const before = look();
    this.#selected = selected?.split("/").map(Date.parse) ?? null;
    this.#range = rangeWith(range ?? verdicts.range, this.#selected);
    this.isPanned = this.#range[0] !== (range ?? verdicts.range)[0];
    if (verdicts === this.#verdicts && look() === before) return;
    if (verdicts !== this.#verdicts) this.#intervals = intervalsOf(verdicts.runs);
    this.#verdicts = verdicts;
    this.draw();
  }

  #xOf(at) {
    const [start, end] = this.#range;
    return Math.min(Math.max((at - start) / (end - start), 0), 1) * this.#columns.length;
  }

  /** [first, end): at least `least` pixels. */
  #pixelsOf(start, end, least = 1) {
    const first = Math.max(Math.min(Math.round(this.#xOf(start)), this.#columns.length - least), 0);
    return [first, Math.max(Math.round(this.#xOf(end)), first + least)];
  }

  /** Returns the pixels at which a gap should set an interval off from the one before it. */
  #fillColumns() {
    const { starts, ends, urgencies } = this.#intervals;
    const [start, end] = this.#range;
    const columns = this.#columns;
    const gaps = [];
    for (let i = 0; i < starts.length && starts[i] < end; i++) {
      if (ends[i] <= start) continue;
      const [first, last] = this.#pixelsOf(starts[i], ends[i], VERDICTS[urgencies[i]].needsPerson ? PRESSING_WIDTH : 1);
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
    return isoInterval(this.#intervals.starts[index], this.#intervals.ends[index]);
  }

  #select(index, gesture) {
    choose(selecting({ dataSource: this.#name, interval: this.#intervalText(index) }), gesture);
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#drag = { from: event.offsetX, to: event.offsetX };
    this.#hasDragged = false;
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
    const [start, end] = this.#range;
    const [first, last] = [this.#drag.from, this.#drag.to]
      .sort((a, b) => a - b)
      .map((x) => start + (x / this.#columns.length) * (end - start));
    this.#hasDragged = this.#isDragging;
    this.#drag = null;
    if (this.#hasDragged) {
      const range = [first, Math.max(last, first + format.MINUTE)];
      const losesSelection = rangeWith(range, this.#selected)[0] !== first;
      choose({ ...zooming(this.#name, range), ...(losesSelection && selecting({})) });
    }
    this.draw();
  }

  /** The first of two clicks has selected something by the time that the second zooms out, so that is taken back. */
  #click(event) {
    if (this.#hasDragged) return;
    if (event.detail === 2 && this.#lastClick && zoomOf(this.#name)) {
      choose({ ...this.#lastClick.before, ...zooming(this.#name, null) }, this.#lastClick.gesture);
      return;
    }
    this.#lastClick = { gesture: `click ${Date.now()}`, before: currentSelection() };
    if (this.#indexNear(event.offsetX) !== NONE) this.#select(this.#indexNear(event.offsetX), this.#lastClick.gesture);
  }

  /** Without a selection, the keys start in view. */
  #step(event) {
    const { starts, ends } = this.#intervals;
    const [start, end] = this.#range;
    const current = starts.indexOf(this.#selected?.[0]);
    const [firstInView, lastInView] = [ends.findIndex((at) => at > start), starts.findLastIndex((at) => at < end)];
    const index = {
      ArrowLeft: current === NONE ? lastInView : current - 1,
      ArrowRight: current === NONE ? firstInView : current + 1,
      Home: firstInView,
      End: lastInView,
    }[event.key];
    if (index === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (index >= 0 && index < starts.length) this.#select(index, `keys ${this.#name}`);
  }
}
