# Data that reaches eternity is refused at once. Tombstones that do are no reason to stop.
steps:
  - configure:
      all: "granularitySpec: {segmentGranularity: DAY}"
      wiki: "granularitySpec: {segmentGranularity: DAY}"
      monthly: "granularitySpec: {segmentGranularity: MONTH}"
  - ingest: {dataSource: all, interval: ../..}
  - ingest: {interval: ../2024-01-01, tombstone: true}
  - ingest: {interval: 2024-01-01/P1D, chunks: 10, segments: 2}
  - ingest: {interval: 2024-01-11/.., tombstone: true}
  # Here the tombstone is visible in February's bucket, whose task Druid would stretch to eternity.
  - ingest: {dataSource: monthly, interval: 2024-01-31/P1D, chunks: 2}
  - ingest: {dataSource: monthly, interval: 2024-02-02/.., tombstone: true}
  - wait: PT1H
  - expect: {dataSource: all, at: 2024-01-01, verdict: unsafe, code: eternity}
  - expect: {dataSource: monthly, at: 2024-02-01, verdict: unsafe, code: eternity_tombstone}
  - expect: {outcomes: {succeeded: 11}, verdicts: {compacted: 14, unsafe: 2}}
