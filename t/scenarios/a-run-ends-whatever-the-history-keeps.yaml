# The ledger keeps 5 tasks, and a run needs 48. Each interval is rewritten once, and the run ends.
main: "maxSlots: 2\nhistory: {maxTasks: 5}"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/PT1H, chunks: 48, segments: 1}
  - wait: PT1H
  - expect: {verdicts: {compacted: 48}, bytesRewritten: 48000000}
  - run: {interval: 2024-01-01/P2D, mode: major}
  - wait: PT1S
  - expect: {verdicts: {running: 2, due: 46}, forecast: {tasks: 48}}
  - wait: PT10M
  - restart: {}
  - wait: P1D
  - expect:
      verdicts: {compacted: 48}
      bytesRewritten: 96000000
      answers: [{accepted: true, message: started 48 tasks}]
