steps:
  - configure: {wiki: "tamp: {timeout: PT1H, maxAttempts: 1}"}
  - ingest: {interval: 2024-01-01/P1D, segments: 2}
  - tasks: [{takes: P1D}]
  - wait: PT59M
  - expect: {running: 1}
  - wait: PT2M
  - expect: {tasks: [{outcome: failed, message: timeout}], verdicts: {quarantined: 1}}
