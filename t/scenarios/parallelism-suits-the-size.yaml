# 50 GB in one hour gets subtasks, unless the config sets their number. A failing task is not sent for ever.
main: "maxSlots: 20"
steps:
  - configure: {wiki: "tamp: {maxAttempts: 3}"}
  - ingest: {interval: 2024-01-01/PT1H, segments: 2700, bytes: 18500000}
  - tasks: [{outcome: failed, error: out of disk}]
  - wait: PT1S
  - expect: {running: [{slots: 20, payload: {tuningConfig: {maxNumConcurrentSubTasks: 19}}}]}
  - wait: P7D
  - expect: {outcomes: {failed: 3}, verdicts: {quarantined: 1}}
  - configure: {wiki: "tuningConfig: {maxNumConcurrentSubTasks: 4}"}
  - wait: PT1S
  - expect: {running: [{slots: 5}]}
