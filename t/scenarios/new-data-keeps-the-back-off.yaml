# Steady appends to a failing day earn it attempts, but no more often than its back-off allows.
steps:
  - configure:
      wiki: "tamp: {maxAttempts: 2, retryDelay: PT10M}"
  - ingest: {interval: 2024-01-01/P1D, segments: 4}
  - tasks: [{outcome: failed, takes: PT1S}]
  - wait: PT15M
  - expect: {tasks: 2, verdicts: {quarantined: 1}}
  - append: {interval: 2024-01-01/P1D}
  - expect: {verdicts: {backing_off: 1}}
  - repeat:
      times: 45
      steps:
        - append: {interval: 2024-01-01/P1D}
        - wait: PT1M
  - expect: {tasks: 3}
