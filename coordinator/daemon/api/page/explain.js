// What /v1/explain says about an interval.
import { prose } from "./commands.js";
import { el, facts, link, table } from "./dom.js";
import * as format from "./format.js";
import { stateTag } from "./tasks.js";
import { meaningOf, swatch } from "./verdicts.js";

function difference({ field, actual, wanted, segments }) {
  return el(
    "div.difference",
    el("code.faint", field),
    el("code", `${format.jsonValue(actual)} → `, el("b", format.jsonValue(wanted))),
    el("span.faint", `in ${format.counted(segments, "segment")}`),
  );
}

function attempts(tasks) {
  const lastError = tasks.find((task) => task.error != null)?.error;
  return [
    el("h3", "Attempts"),
    table(
      ["Created", "Work", ">State"],
      tasks.map((task) => [
        link({ task: task.id }, format.instant(task.created)),
        `${task.mode}, ${task.runner}`,
        stateTag(task),
      ]),
      tasks.map((task) => task.id),
    ),
    lastError != null && [el("h3", "Last error"), el("p.notice.bad", prose(lastError))],
  ];
}

function candidateDetail(candidate) {
  const { reason, segments, bytes, lock } = candidate;
  return el(
    "article",
    el("p.faint", format.interval(candidate.interval)),
    el(
      "p.lead",
      el(
        "span.verdict",
        swatch(candidate.verdict),
        candidate.verdict,
        candidate.shadow && el("span.tag.warning", "shadow"),
      ),
      el("span.meaning.faint", meaningOf(candidate.verdict)),
      prose(reason.message, candidate),
    ),
    candidate.finding != null && el("p.notice.bad", prose(`Audit: ${candidate.finding}`, candidate)),
    candidate.losses.map((loss) => el(loss.certain ? "p.notice.bad" : "p.notice", `Drops data: ${loss.message}`)),
    facts([
      ["Setting", reason.setting && el("code", reason.setting)],
      ["Not before", candidate.notBefore && format.instant(candidate.notBefore)],
      ["Lock", lock && `${lock.type} on ${format.interval(lock.interval)}, held by ${lock.groupId}`],
      ["Task", candidate.taskId && el("code", candidate.taskId)],
      ["Failures", candidate.failures && `${candidate.failures} in a row`],
      ["Rank", candidate.rank && format.count(candidate.rank)],
      ["Segments", `${format.count(segments.total)}, of which ${format.count(segments.stale)} stale`],
      ["Size", `${format.bytes(bytes.total)}, of which ${format.bytes(bytes.stale)} stale`],
      ["Work", candidate.mode && `a ${candidate.mode} task that rewrites ${format.bytes(candidate.rewriteBytes)}`],
      ["Runner", candidate.mode && (candidate.runner ?? "none is enabled")],
    ]),
    candidate.differences.length > 0 && [el("h3", "Differs from the config"), candidate.differences.map(difference)],
    candidate.attempts.length > 0 && attempts(candidate.attempts),
  );
}

export function explanation({ candidates, total, interval }) {
  if (total === 0) return el("p.faint", `No segment is in use in ${format.interval(interval)}.`);
  return [
    candidates.map(candidateDetail),
    total > candidates.length && el("p.faint", `… and ${format.count(total - candidates.length)} more intervals`),
  ];
}
