// The operators' latest commands, from /v1/requests.
import { command, prose } from "./commands.js";
import { el, table } from "./dom.js";
import * as format from "./format.js";

const TONES = { done: ".good", refused: ".bad", paused: ".warning" };

function progress({ waiting, openTasks, settledTasks, state }) {
  if (!["running", "paused"].includes(state)) return null;
  return `${format.count(settledTasks)} done, ${format.count(openTasks)} running, ${format.count(waiting)} waiting`;
}

export function requestList({ requests, total }) {
  const rows = requests.map((request) => [
    el(`span.tag${TONES[request.state] ?? ""}`, request.state),
    [
      `${request.id}: ${request.kind} `,
      el("bdi", request.dataSource),
      request.interval && ` ${format.interval(request.interval)}`,
      el("p.faint", progress(request) ?? prose(request.message ?? "")),
    ],
    [request.by, el("p.faint", format.instant(request.created))],
  ]);
  return [
    table(
      ["State", "Command", "Sent by"],
      rows,
      requests.map((request) => request.id),
    ),
    total > requests.length && el("p.faint", command("requests"), ` lists all ${format.count(total)}.`),
  ];
}
