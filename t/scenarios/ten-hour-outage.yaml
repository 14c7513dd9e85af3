# Every task fails for ten hours. That is the cluster's fault: starts stop but for probes, and nothing is quarantined.
main: "maxSlots: 4"
steps:
  - configure: {A: "tamp: {maxAttempts: 1}", B: ""}
  - ingest: {dataSource: A, interval: 2024-01-01/P1D, chunks: 10, segments: 2}
  - ingest: {dataSource: B, interval: 2024-01-01/P1D, chunks: 10, segments: 2}
  - tasks: [{outcome: failed, error: deep storage is down}]
  - wait: PT10H
  - expect: {outage: true, running: at most 1, tasks: at most 60, workWaits: false}
  - tasks: []
  - wait: PT30M
  - expect: {outage: false, verdicts: {compacted: 20}}
