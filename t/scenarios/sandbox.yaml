# In a sandbox the embedded runner is the default, and no other can take what it declines.
sandbox: true
main: |
  maxSlots: 1
  deepStorage: {type: local, directory: /deep}
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 2, segments: 4}
  - tasks: [{interval: 2024-01-01/P1D, outcome: declined, error: it holds arrays}]
  - wait: PT1S
  - expect: {running: [{runner: embedded}]}
  # A task that a restart has cut short runs again at once.
  - restart:
  - wait: PT1S
  - expect: {running: [{interval: 2024-01-02/P1D}]}
  - wait: P1D
  - expect: {outcomes: {lost: 1, succeeded: 1, declined: 1}, workWaits: false}
  - expect: {at: 2024-01-01, verdict: quarantined, code: declined, message: it holds arrays}
  - append: {interval: 2024-01-01/P1D}
  - expect: {at: 2024-01-01, verdict: due}
