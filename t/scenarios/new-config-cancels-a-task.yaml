# Only a config that asks for other segments makes a task pointless. One that can't be read asks for nothing.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, segments: 2}
  - tasks: [{takes: PT5H}]
  - wait: PT1M
  - configure: {wiki: "taskPriority: 30"}
  - wait: PT1M
  - configure: {wiki: "taskPriority: high"}
  - wait: PT1M
  - expect: {tasks: [{outcome: null}]}
  - configure: {wiki: "granularitySpec: {segmentGranularity: MONTH}"}
  - wait: PT1S
  - expect: {tasks: [{outcome: cancelled}, {interval: 2024-01-01/P1M, outcome: null}]}
  - configure: {wiki: null}
  - wait: PT1S
  - expect: {outcomes: {cancelled: 2}, verdicts: {unmanaged: 1}}
