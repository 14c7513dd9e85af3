# A day gains a segment every 10 minutes while a task of 25 minutes runs on it. The appends survive.
steps:
  - configure:
      wiki: "taskContext: {useConcurrentLocks: true}"
  - ingest: {interval: 2024-01-01/P1D, segments: 200}
  - lock: {interval: 2024-01-01/P1D, type: APPEND}
  - tasks: [{takes: PT25M}]
  - repeat:
      times: 3
      steps:
        - wait: PT10M
        - append: {interval: 2024-01-01/P1D}
  - wait: PT2H
  - expect: {rows: 203000, outcomes: {succeeded: 3}, verdicts: {compacted: 1}}
