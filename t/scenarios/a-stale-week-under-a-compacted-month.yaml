# The month hides a part of the week, so the week's task needs the whole month, with the day that lies on that.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-29/P1W}
  - ingest: {interval: 2024-01-01/P1M, state: "{}"}
  - ingest: {interval: 2024-01-10/P1D, state: "{}"}
  - expect: {due: [{interval: 2024-01-01/2024-02-05, segments: 3, stale: 1, mode: major}]}
  - wait: P1D
  - expect: {tasks: 1, verdicts: {compacted: 1}}
