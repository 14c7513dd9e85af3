# A has a row that can't be read, and B a config that can't. Neither stops C, nor A's other days.
steps:
  - configure: {A: "", B: "tamp: {maxAtempts: 3}", C: ""}
  - ingest: {dataSource: A, interval: 2024-01-01/P1D, chunks: 2, segments: 4}
  - ingest: {dataSource: B, interval: 2024-01-01/P1D, segments: 4}
  - ingest: {dataSource: C, interval: 2024-01-01/P1D, segments: 4}
  - ingest: {dataSource: D, interval: 2024-01-01/P1D, segments: 4}
  - damage: {dataSource: A, interval: 2024-01-01/P1D}
  - wait: PT1H
  - expect: {dataSource: A, at: 2024-01-01, verdict: error, code: bad_row, message: a_damaged_row}
  - expect: {dataSource: A, at: 2024-01-02, verdict: compacted}
  - expect: {dataSource: B, at: 2024-01-01, verdict: error, code: bad_config, message: maxAttempts}
  - expect: {dataSource: C, at: 2024-01-01, verdict: compacted}
  - expect: {dataSource: D, at: 2024-01-01, verdict: unmanaged}
