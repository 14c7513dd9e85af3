# A day of 12M rows under a limit of 5M ends as three segments. That is as few as it gets, so no task follows.
steps:
  - configure:
      wiki: "tuningConfig: {partitionsSpec: {type: dynamic, maxRowsPerSegment: 5000000}}"
  - ingest: {interval: 2024-01-01/P1D, segments: 12, rows: 1000000}
  - expect: {at: 2024-01-01, verdict: due, code: never_compacted, mode: major, message: 12 of 12 segments need compaction}
  - repeat:
      times: 100
      steps:
        - wait: PT30S
  - expect: {tasks: 1, segments: 3, rows: 12000000, verdicts: {compacted: 1}}
