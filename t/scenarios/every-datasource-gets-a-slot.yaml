# Five slots. A has 100 due days and the others 2 each, yet all four start at once, and A's cap holds.
main: "maxSlots: 5"
steps:
  - configure: {A: "tamp: {maxSlots: 1}", B: "", C: "", D: ""}
  - ingest: {dataSource: A, interval: 2024-01-01/P1D, chunks: 100, segments: 2}
  - ingest: {dataSource: B, interval: 2024-01-01/P1D, chunks: 2, segments: 2}
  - ingest: {dataSource: C, interval: 2024-01-01/P1D, chunks: 2, segments: 2}
  - ingest: {dataSource: D, interval: 2024-01-01/P1D, chunks: 2, segments: 2}
  - wait: PT1S
  - expect:
      running: [{dataSource: A}, {dataSource: B}, {dataSource: C}, {dataSource: D}, {dataSource: B}]
  - wait: PT10M
  - expect: {running: [{dataSource: A}]}
  - expect: {dataSource: A, at: 2024-01-01, verdict: due, setting: tamp.maxSlots}
  # Without the cap, A borrows the shares that stand idle.
  - configure: {A: ""}
  - wait: PT1S
  - expect: {running: 5}
