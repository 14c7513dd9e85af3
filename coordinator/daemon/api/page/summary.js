// The top of the page: the daemon's health, the totals and the legend, all from /v1/status.
import { chosen } from "./address.js";
import { byId, el, update } from "./dom.js";
import * as format from "./format.js";
import { meaningOf, swatch } from "./verdicts.js";

export function showHealth(status) {
  const tone = { leader: "good", standby: "", starting: "warning" }[status] ?? "bad";
  byId("health").className = `tag ${tone}`;
  update(byId("health"), status);
}

/** What the forecast's time and bytes leave unsaid. */
function caveats({ untimedBytes, shadowBytes, durationMs }, verdicts) {
  const retries = verdicts.backing_off.intervals;
  return [
    durationMs != null && untimedBytes > 0 && `; without ${format.bytes(untimedBytes)} that is paused`,
    durationMs != null && retries > 0 && `; without the wait to retry ${format.counted(retries, "interval")}`,
    shadowBytes > 0 && `; with ${format.bytes(shadowBytes)} in shadow, which will not run`,
  ];
}

/** The figure and the note of the card that says what compaction has gained so far. */
function gained({ tasks, segments, bytes }) {
  if (tasks === 0) return ["–", "no task has published yet"];
  const saved = bytes.before - bytes.after;
  const fewer = segments.before - segments.after;
  return [
    saved === 0 ? "same size" : `${format.bytes(Math.abs(saved))} ${saved < 0 ? "more" : "less"}`,
    `${format.counted(Math.abs(fewer), fewer < 0 ? "more segment" : "fewer segment")}, by ${format.counted(tasks, "task")}`,
  ];
}

function cards({ intervals, segments, bytes, verdicts, forecast, gains, slots, runners }) {
  const card = (title, figure, note) => el("div.card", el("h2", title), el("strong", figure), el("p", note));
  const managed = intervals - verdicts.unmanaged.intervals;
  const compacted = verdicts.compacted.intervals;
  const work = forecast.tasks > 0;
  const basis =
    forecast.durationMs == null
      ? "nothing can run now"
      : forecast.fromHistory
        ? "at the speed of past tasks"
        : "a cautious guess";
  const enabled = runners.filter((runner) => runner.enabled).map((runner) => runner.name);
  return [
    // Rounded down, so that only what is complete reads 100%.
    card(
      "Compacted",
      managed > 0 ? `${Math.floor((100 * compacted) / managed)}%` : "–",
      `${format.count(compacted)} of ${format.counted(managed, "managed interval")}`,
    ),
    card(
      "Segments",
      format.count(segments),
      format.bytes(bytes) + (work ? `; ${format.count(forecast.segmentsAfter)} afterwards` : ""),
    ),
    card("Gained", ...gained(gains)),
    card("To rewrite", format.bytes(forecast.rewriteBytes), `in ${format.counted(forecast.tasks, "task")}`),
    card(
      "Time to finish",
      work ? format.duration(forecast.durationMs) : "–",
      work ? [basis, caveats(forecast, verdicts)] : "nothing is waiting to run",
    ),
    card("Slots in use", `${slots.used} of ${slots.total}`, `runners: ${enabled.join(", ") || "none"}`),
  ];
}

/** A verdict that is pressed keeps only the datasources that have it. */
function legend({ verdicts }) {
  return Object.entries(verdicts).map(([name, { intervals }]) => {
    const button = el("button", swatch(name), name, intervals > 0 && el("b", format.count(intervals)));
    Object.assign(button, { value: name, title: meaningOf(name), ariaPressed: name === chosen().verdict });
    return el(intervals > 0 ? "li" : "li.absent", button);
  });
}

export function showSummary(status) {
  const cluster = status.sandbox ? "sandbox" : status.druidVersion ? `Druid ${status.druidVersion}` : "no Overlord";
  const { verdict } = chosen();
  update(byId("about"), `${cluster} · segments as of ${format.instant(status.snapshotTime)} UTC`);
  update(byId("summary"), cards(status));
  update(byId("legend"), legend(status));
  update(
    byId("meaning"),
    meaningOf(verdict) && [el("b", verdict), `: ${meaningOf(verdict)}. Only datasources with it are shown.`],
  );
}
