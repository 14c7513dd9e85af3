# The third failure shows that the first two were not their intervals' fault.
steps:
  - configure: {A: "tamp: {maxAttempts: 1}", B: "", C: ""}
  - ingest: {dataSource: A, interval: 2024-01-01/P1D}
  - ingest: {dataSource: B, interval: 2024-01-01/P1D}
  - ingest: {dataSource: C, interval: 2024-01-01/P1D}
  - tasks: [{dataSource: C, outcome: failed, takes: PT30S}, {outcome: failed, takes: PT1S}]
  - wait: PT20S
  - expect: {outage: false, verdicts: {quarantined: 1, backing_off: 1, running: 1}}
  - wait: PT20S
  - expect: {outage: true}
  - expect: {dataSource: A, at: 2024-01-01, verdict: backing_off, failures: 0, message: failed during an outage}
