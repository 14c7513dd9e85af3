# As in Druid, only a lock of at least taskPriority holds an interval.
main: "deepStorage: {type: local, directory: /deep}"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 6, segments: 4}
  - lock: {interval: 2024-01-01/P1D, priority: 24}
  - lock: {interval: 2024-01-02/P1D, priority: 25}
  - lock: {interval: 2024-01-03/P1D, priority: 75}
  - expect: {at: 2024-01-01, verdict: due}
  - expect: {at: 2024-01-02, verdict: locked}
  # So does one whose priority is unknown, and one that reaches past the task's interval.
  - lock: {interval: 2024-01-04/P1D, priority: null}
  - lock: {interval: 2024-01-05/P2D, priority: 0}
  - expect: {verdicts: {due: 1, locked: 5}}
  - configure: {wiki: "taskPriority: 80"}
  - expect: {at: 2024-01-03, verdict: due}
  - expect: {verdicts: {due: 3, locked: 3}}
  # The embedded runner never outranks streaming.
  - configure: {wiki: "taskPriority: 80\ntamp: {runner: embedded}"}
  - expect: {at: 2024-01-03, verdict: locked}
  - wait: PT1H
  - expect: {verdicts: {compacted: 2, locked: 4}}
  # A plan notices when only the priority of a lock has changed.
  - othersFinish:
  - lock: {interval: 2024-01-03/P1D, priority: 75}
  - expect: {at: 2024-01-03, verdict: locked}
  - othersFinish:
  - lock: {interval: 2024-01-03/P1D, priority: 50}
  - expect: {at: 2024-01-03, verdict: due}
