// What needs a person, at the top of the page: the gravest first, and each with its command.
import { command, prose } from "./commands.js";
import { el, keyed, link } from "./dom.js";
import * as format from "./format.js";
import { endOf, isoInterval } from "./runs.js";
import { VERDICTS } from "./verdicts.js";

const MAX_SHOWN = 8;
const MAX_LISTED = 100;
const CONSEQUENCES = {
  catalog: "Druid's database is out of reach, so what follows may be out of date",
  ledger: "The ledger is out of reach, so no task starts",
  overlord: "The Overlord is out of reach",
  storage: "Deep storage is out of reach",
};

function item(key, tone, words, todo) {
  return keyed(key, el(`li.notice${tone}`, el("span", words), todo));
}

function outages(status) {
  const down = Object.entries(status.daemon.connections).filter(([, { state }]) => state === "down");
  const failing = `Unrelated tasks have been failing since ${format.instant(status.outageSince)}.`;
  return [
    ...down.map(([name, { since, error }]) =>
      item(name, ".bad", `${CONSEQUENCES[name] ?? name}; since ${format.instant(since)}: ${error}`, command("check")),
    ),
    status.outageSince && item("outage", ".bad", `${failing} Only probes start until one succeeds.`, command("tasks")),
  ];
}

function standstills({ runners, pause }) {
  const why = runners.map((runner) => `${runner.name}: ${runner.reason}`).join("; ");
  const paused = pause && [
    `All datasources are paused since ${format.instant(pause.since)}`,
    pause.by && `, by ${pause.by}`,
    pause.until && `, until ${format.instant(pause.until)}`,
    pause.reason && `: ${pause.reason}`,
  ];
  return [
    runners.every((runner) => !runner.enabled) &&
      item("idle", "", prose(`No task can start. ${why}`), command("check")),
    pause && item("pause", "", paused, command("resume")),
  ];
}

function aboutRun(dataSource, run, tone, label, todo) {
  const interval = isoInterval(run.start, endOf(run));
  const words = [el("bdi", dataSource), ` ${format.interval(interval)}`];
  return item(
    `${label} ${dataSource} ${run.start}`,
    tone,
    [
      el("b", label),
      " ",
      link({ dataSource, interval }, words),
      run.count > 1 && `, ${format.count(run.count)} intervals`,
    ],
    command(todo, dataSource, interval),
  );
}

/** A datasource whose config is broken is among the errors already. */
function* stuckRuns(status, verdictsByName) {
  for (const verdict of VERDICTS.filter((each) => each.needsPerson).reverse()) {
    for (const { dataSource, verdicts, error } of status.dataSources) {
      if (verdicts[verdict.name].intervals === 0 || error != null) continue;
      for (const run of verdictsByName.get(dataSource)?.runs ?? []) {
        if (VERDICTS[run.urgency] === verdict)
          yield () =>
            aboutRun(dataSource, run, ".bad", verdict.name, verdict.name === "quarantined" ? "retry" : "explain");
      }
    }
  }
}

function* strays(status, verdictsByName) {
  for (const { dataSource, managed } of status.dataSources) {
    for (const run of (managed && verdictsByName.get(dataSource)?.strays) || [])
      yield () => aboutRun(dataSource, run, "", "far from the rest", "explain");
  }
}

/** Items are made only if they are listed, as there may be thousands. */
export function attentionList(status, verdictsByName) {
  const errors = Object.values(status.daemon.connections).flatMap(({ error }) => error ?? []);
  const problem = (tone) => (each) => () => item(each.message, tone, prose(each.message), command("check"));
  const makers = [
    ...[...outages(status), ...standstills(status)].filter(Boolean).map((made) => () => made),
    ...stuckRuns(status, verdictsByName),
    ...status.errors.map(problem(".bad")),
    ...status.warnings.filter(({ message }) => !errors.some((error) => message.includes(error))).map(problem("")),
    ...strays(status, verdictsByName),
  ];
  const items = makers.slice(0, MAX_LISTED).map((make) => make());
  return (
    items.length > 0 && [
      el("h2", "Needs a person"),
      el("ul", items.slice(0, MAX_SHOWN)),
      items.length > MAX_SHOWN &&
        el(
          "details",
          el("summary", `${format.count(makers.length - MAX_SHOWN)} more`),
          el("ul", items.slice(MAX_SHOWN)),
          makers.length > MAX_LISTED && el("p.faint", command("candidates"), " lists the rest."),
        ),
    ]
  );
}
