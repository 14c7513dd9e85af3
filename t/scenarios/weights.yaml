# Slots follow the weights, and a datasource that comes late is not owed the time that it was idle.
main: "maxSlots: 4"
steps:
  - configure: {A: "tamp: {weight: 3}", B: ""}
  - ingest: {dataSource: A, interval: 2023-01-01/P1D, chunks: 150, segments: 2}
  - wait: PT20M30S
  - ingest: {dataSource: B, interval: 2024-01-01/P1D, chunks: 20, segments: 2}
  - wait: PT10M
  - expect: {dataSource: B, at: 2024-01-13, verdict: compacted}
  - expect: {dataSource: B, at: 2024-01-08, verdict: due}
