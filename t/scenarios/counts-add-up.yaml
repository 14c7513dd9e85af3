# Every interval is under exactly one verdict, and what is held is not counted as done.
steps:
  - configure:
      wiki: |
        skipOffsetFromLatest: P2D
        tamp: {maxAttempts: 1}
  - ingest: {interval: 2024-01-01/P1D, chunks: 14, segments: 2}
  - tasks:
      - {interval: 2024-01-01/P1D, outcome: failed}
      - {interval: 2024-01-02/P1D, takes: PT5H}
  - wait: PT1H
  - expect: {intervals: 14, verdicts: {compacted: 10, too_recent: 2, quarantined: 1, running: 1}, forecast: {tasks: 1}}
