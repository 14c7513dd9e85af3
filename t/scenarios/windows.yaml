# B may start tasks only at night. A window gates starts alone, so a task runs on past its end.
steps:
  - configure:
      A: ""
      B: "tamp: {windows: [{from: '01:00', to: '05:00'}]}"
  - ingest: {dataSource: A, interval: 2024-01-01/P1D, segments: 2}
  - ingest: {dataSource: B, interval: 2024-01-01/P1D, segments: 2}
  - tasks: [{dataSource: B, takes: PT5H}]
  - wait: PT1S
  - expect: {running: [{dataSource: A}], workWaits: false}
  - expect: {dataSource: B, at: 2024-01-01, verdict: outside_window, setting: tamp.windows, notBefore: 2024-06-02T01:00Z}
  - wait: P1D
  - expect: {outcomes: {succeeded: 2}}
