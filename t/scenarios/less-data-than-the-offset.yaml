# One hour of data under an offset of a day: no task, and no error.
steps:
  - configure: {wiki: "skipOffsetFromLatest: P1D"}
  - ingest: {interval: 2024-01-01/PT1H, segments: 4}
  - wait: P30D
  - expect: {tasks: 0, verdicts: {too_recent: 1}, notes: []}
