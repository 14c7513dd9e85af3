# A worker that lacks the program stops the whole datasource for a while, and no interval is charged for it.
main: "maxSlots: 1\nembedded: {maxTasksPerCommit: 1}"
steps:
  - configure: {wiki: "tamp: {runner: worker, retryDelay: PT10M, maxAttempts: 1}"}
  - ingest: {interval: 2024-05-01/P1D, chunks: 5, segments: 4}
  - tasks: [{outcome: held, hold: worker_not_ready, error: "a worker is not set up for tamp"}]
  - wait: PT5M
  - expect: {verdicts: {backing_off: 5}}
  - expect: {at: 2024-05-01T00:00Z, code: worker_not_ready, message: "not set up for tamp; the next try is at", failures: 0}
  - wait: PT1H
  - tasks: []
  - wait: PT1H
  - expect: {verdicts: {compacted: 5}, outage: false}
