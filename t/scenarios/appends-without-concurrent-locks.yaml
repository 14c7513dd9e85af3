# The same without concurrent locks: each append revokes the task's lock. That means a later retry, never a quarantine.
steps:
  - configure:
      wiki: "tamp: {maxAttempts: 2}"
  - ingest: {interval: 2024-01-01/P1D, segments: 200}
  - tasks: [{takes: PT25M}]
  - repeat:
      times: 6
      steps:
        - wait: PT10M
        - append: {interval: 2024-01-01/P1D}
  - wait: PT1S
  - expect: {at: 2024-01-01, verdict: backing_off, code: task_stopped, failures: 0, message: preempted}
  - wait: PT1H
  - expect: {rows: 206000, outcomes: {preempted: 6, succeeded: 1}, verdicts: {compacted: 1}}
