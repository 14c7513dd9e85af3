// How each verdict looks. Any two differ in pattern or in height, so none is told by its colour alone.
import { el } from "./dom.js";

const TILE = 6;
const PATTERNS = {
  solid: () => false,
  rising: (x, y) => (x + y) % TILE < 2,
  falling: (x, y) => (x - y + TILE) % TILE < 2,
  thinRising: (x, y) => (x + y) % 3 === 0,
  upright: (x) => x % 3 === 0,
  level: (x, y) => y % 3 === 0,
  bands: (x, y) => y < 3,
  crossed: (x, y) => x === y || x + y === TILE,
  checked: (x, y) => x < 3 !== y < 3,
  dotted: (x, y) => x % 3 === 1 && y % 3 === 1,
  spotted: (x, y) => x > 1 && x < 4 && y > 1 && y < 4,
};

/** From the calmest to the most pressing, which wins where intervals share a pixel. `low` ones need no work. */
export const VERDICTS = [
  { name: "unmanaged", pattern: "dotted", low: true, meaning: "The datasource has no config" },
  { name: "compacted", pattern: "solid", low: true, meaning: "Every segment matches the config" },
  { name: "excluded", pattern: "thinRising", meaning: "Over inputSegmentSizeBytes, or in skipIntervals" },
  { name: "paused", pattern: "upright", meaning: "By an operator, or because Druid's own compaction is on" },
  { name: "too_recent", pattern: "dotted", meaning: "Inside skipOffsetFromLatest or minAge" },
  { name: "outside_window", pattern: "bands", meaning: "Waits for its window" },
  { name: "due", pattern: "solid", meaning: "Runs when a slot is free, unless it is in shadow" },
  { name: "locked", pattern: "level", meaning: "Waits for ingestion's lock" },
  { name: "backing_off", pattern: "falling", meaning: "Waits for the retry time" },
  { name: "running", pattern: "rising", meaning: "A task is on it" },
  {
    name: "quarantined",
    pattern: "crossed",
    needsPerson: true,
    meaning: "It failed too often, or a task changed nothing",
  },
  { name: "unsafe", pattern: "checked", needsPerson: true, meaning: "A task could lose data" },
  { name: "error", pattern: "spotted", needsPerson: true, meaning: "One of its rows, or its config, can't be read" },
];

export const urgencyOf = (name) => VERDICTS.findIndex((verdict) => verdict.name === name);

export const meaningOf = (name) => VERDICTS[urgencyOf(name)]?.meaning;

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();
const tiles = new Map();

darkScheme.addEventListener("change", () => {
  colours.clear();
  tiles.clear();
  for (const canvas of document.querySelectorAll(".swatch")) paintSwatch(canvas);
});

/** A colour of style.css. */
export function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return colours.get(name);
}

function makeTile(verdict) {
  const tile = Object.assign(el("canvas"), { width: TILE, height: TILE });
  const context = tile.getContext("2d");
  context.fillStyle = colour(verdict.name);
  context.fillRect(0, 0, TILE, TILE);
  context.fillStyle = colour("hatch");
  for (let x = 0; x < TILE; x++) {
    for (let y = 0; y < TILE; y++) if (PATTERNS[verdict.pattern](x, y)) context.fillRect(x, y, 1, 1);
  }
  return context.createPattern(tile, "repeat");
}

/** Fills a box with the verdict; one that needs no work takes only its lower part. */
export function paint(context, verdict, x, y, width, height) {
  if (!tiles.has(verdict)) tiles.set(verdict, makeTile(verdict));
  const shown = verdict.low ? Math.round(height / 2) : height;
  context.fillStyle = tiles.get(verdict);
  context.fillRect(x, y + height - shown, width, shown);
}

/** Clears the canvas, and returns a context that counts in CSS pixels and is sharp on dense screens. */
export function prepare(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.imageSmoothingEnabled = false;
  return context;
}

function paintSwatch(canvas) {
  const side = 16;
  const context = prepare(canvas, side, side);
  context.fillStyle = colour("sunken");
  context.fillRect(0, 0, side, side);
  paint(context, VERDICTS[urgencyOf(canvas.dataset.verdict)], 0, 0, side, side);
}

export function swatch(name) {
  const canvas = el("canvas.swatch");
  canvas.dataset.verdict = name;
  paintSwatch(canvas);
  return canvas;
}
