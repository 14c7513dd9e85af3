// The ticks of a time axis, on round UTC times.
import { DAY, HOUR, MINUTE } from "./format.js";

const MONTH = 30.44 * DAY;
const FIXED_STEPS = [
  MINUTE,
  5 * MINUTE,
  15 * MINUTE,
  HOUR,
  3 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
  2 * DAY,
  4 * DAY,
  7 * DAY,
  14 * DAY,
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 600, 1200, 6000, 12000, 60000];

function* fixedTicks(start, end, step) {
  for (let at = Math.ceil(start / step) * step, first = true; at < end; at += step, first = false) {
    const [date, time] = new Date(at).toISOString().split("T");
    const clock = time.slice(0, 5);
    yield { at, label: at % DAY === 0 ? date : first ? `${date} ${clock}` : clock };
  }
}

function* monthTicks(start, end, step) {
  const from = new Date(start);
  for (let month = Math.floor((from.getUTCFullYear() * 12 + from.getUTCMonth()) / step) * step; ; month += step) {
    const at = new Date(0).setUTCFullYear(0, month, 1);
    if (at >= end) return;
    if (at >= start) yield { at, label: new Date(at).toISOString().slice(0, step < 12 ? 7 : 4) };
  }
}

/** At most about `room` ticks, as {at, label}. */
export function ticks(start, end, room) {
  const least = (end - start) / Math.max(room, 1);
  const fixed = FIXED_STEPS.find((step) => step >= least);
  if (fixed) return fixedTicks(start, end, fixed);
  return monthTicks(start, end, MONTH_STEPS.find((step) => step * MONTH >= least) ?? MONTH_STEPS.at(-1));
}
