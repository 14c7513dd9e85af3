# With one slot, the newest day fails every time. It must not hold up the other nine, nor be tried for ever.
main: "maxSlots: 1"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 10, segments: 4}
  - tasks: [{interval: 2024-01-10/P1D, outcome: failed, error: out of memory}]
  - wait: PT90S
  - expect: {at: 2024-01-10, verdict: backing_off, failures: 1, setting: tamp.retryDelay, message: "attempt 1 of 5 failed: out of memory"}
  # The retry goes ahead of the backlog.
  - wait: PT2M
  - expect: {running: [{interval: 2024-01-10/P1D}], verdicts: {compacted: 2, running: 1, due: 7}}
  - wait: P1D
  - restart:
  - wait: P7D
  - expect: {outcomes: {succeeded: 9, failed: 5}, verdicts: {compacted: 9, quarantined: 1}, outage: false, workWaits: false}
  - expect: {at: 2024-01-10, code: too_many_failures, setting: tamp.maxAttempts, message: out of memory}
  - tasks: []
  - retry: {interval: 2024-01-10/P1D}
  - wait: PT5M
  - expect: {verdicts: {compacted: 10}, answers: [{message: 1 interval}]}
