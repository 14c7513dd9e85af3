# One tombstone needs no task. A tombstone with an append does, and so do several tombstones in one bucket.
steps:
  - configure:
      wiki: "granularitySpec: {segmentGranularity: DAY}"
  - ingest: {interval: 2024-01-01/P1D, tombstone: true}
  - ingest: {interval: 2024-01-02/P1D, tombstone: true}
  - append: {interval: 2024-01-02/P1D}
  - ingest: {interval: 2024-01-03/PT1H, chunks: 3, tombstone: true}
  - expect: {at: 2024-01-01, verdict: compacted, code: no_data}
  - wait: PT1S
  - expect:
      running:
        - {interval: 2024-01-03/P1D, payload: {ioConfig: {dropExisting: true}}}
        - {interval: 2024-01-02/P1D}
  - wait: P1D
  - expect: {tasks: 2, verdicts: {compacted: 3}}
