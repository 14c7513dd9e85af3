// The verdicts of /v1/strips. A run is {start, length, count, urgency}: intervals of one length and verdict in a row.
import { DAY } from "./format.js";
import { urgencyOf } from "./verdicts.js";

// The API cuts eternity down to these.
const EARLIEST = Date.parse("0001-01-01T00:00:00.000Z");
const LATEST = Date.parse("9999-12-31T23:59:59.999Z");
const YEAR = 366 * DAY;
const STRAY_SHARE = 0.1; // of the intervals, at most
const STRAY_DISTANCE = 5; // times the length of all the data, at least

export const endOf = (run) => run.start + run.length * run.count;

export const isoInterval = (start, end) => [start, end].map((at) => new Date(at).toISOString()).join("/");

function decode(numbers, verdictNames) {
  const runs = [];
  for (let i = 0, at = 0; i < numbers.length; i += 4) {
    const [gap, length, count, verdict] = numbers.slice(i, i + 4);
    runs.push({ start: at + gap, length, count, urgency: urgencyOf(verdictNames[verdict]) });
    at = endOf(runs.at(-1));
  }
  return runs;
}

const countOf = (runs) => runs.reduce((sum, run) => sum + run.count, 0);

/** Cuts off the few intervals that lie beyond a gap so wide that it would squeeze the rest into some pixels. */
function withoutStrays(runs) {
  const gapBefore = (i) => runs[i].start - endOf(runs[i - 1]);
  let widest = 1;
  for (let i = 2; i < runs.length; i++) if (gapBefore(i) > gapBefore(widest)) widest = i;
  if (runs.length < 2 || gapBefore(widest) < YEAR) return runs;
  const [few, many] = [runs.slice(0, widest), runs.slice(widest)].sort((a, b) => countOf(a) - countOf(b));
  if (countOf(few) > Math.max(STRAY_SHARE * countOf(many), 1)) return runs;
  const rest = withoutStrays(many);
  return gapBefore(widest) > STRAY_DISTANCE * (endOf(rest.at(-1)) - rest[0].start) ? rest : runs;
}

/** {runs, range, strays}. The range holds all of the data but for eternity and the strays, which are runs too. */
export function readRuns(numbers, verdictNames, now) {
  const runs = decode(numbers, verdictNames);
  const finite = runs.filter((run) => run.start > EARLIEST && endOf(run) < LATEST);
  const near = finite.filter((run) => run.start <= now + YEAR);
  const shown = withoutStrays(near.length > 0 ? near : finite);
  if (shown.length === 0) {
    const edge = runs.flatMap((run) => [run.start, endOf(run)]).find((at) => at > EARLIEST && at < LATEST) ?? now;
    return { runs, range: [edge - DAY, edge + DAY], strays: [] };
  }
  const range = [shown[0].start, endOf(shown.at(-1))];
  return { runs, range, strays: finite.filter((run) => run.start < range[0] || run.start >= range[1]) };
}
