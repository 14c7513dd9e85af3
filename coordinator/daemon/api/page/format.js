// Figures as tampctl shows them. null, which stands for "unknown", reads as a dash. All times are UTC.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const UNKNOWN = "–";
const ETERNITY = /^([+-]?\d{9}|0001-01-01|9999-12-31)/; // as Druid writes its ends, and as /v1/strips cuts them

export const count = (value) => (value == null ? UNKNOWN : Math.round(value).toLocaleString("en-US"));

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function bytes(value) {
  if (value == null) return UNKNOWN;
  const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${value.toFixed(unit === 0 || value >= 99.95 ? 0 : 1)} ${units[unit]}`;
}

export function duration(ms) {
  if (ms == null) return UNKNOWN;
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < MINUTE) return `${(ms / SECOND).toFixed(1)} s`;
  const [large, largeName, small, smallName] =
    ms < HOUR ? [MINUTE, "min", SECOND, "s"] : ms < DAY ? [HOUR, "h", MINUTE, "min"] : [DAY, "d", HOUR, "h"];
  const rest = Math.floor((ms % large) / small);
  return `${Math.floor(ms / large)} ${largeName}${rest > 0 ? ` ${rest} ${smallName}` : ""}`;
}

export const instant = (text) => (text == null ? UNKNOWN : text.replace("T", " ").replace(/\.\d+Z$/, ""));

/** "2026-05-01 → 2026-05-02", with as much of the time of day as the two ends need. */
export function interval(text) {
  const ends = text.split("/");
  const zeros = ["T00:00:00.000Z", ":00.000Z", ".000Z", "Z"].find((ending) =>
    ends.every((end) => end.endsWith(ending)),
  );
  return ends.map((end) => (ETERNITY.test(end) ? "eternity" : end.replace(zeros, "").replace("T", " "))).join(" → ");
}

export const jsonValue = (value) => (typeof value === "string" ? value : JSON.stringify(value));
