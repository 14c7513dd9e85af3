# A held task is neither tried again nor handed to Druid, and `run` does not override it.
main: "deepStorage: {type: local, directory: /deep}"
steps:
  - configure: {wiki: "tamp: {runner: embedded}"}
  - ingest: {interval: 2024-01-01/P1D, segments: 3}
  - tasks: [{outcome: held, hold: would_drop_too_many, error: it would drop 9 of 10 rows}]
  - wait: P2D
  - expect: {tasks: 1}
  - expect: {at: 2024-01-01, verdict: quarantined, code: would_drop_too_many, setting: tamp.maxDroppedPercent, message: 9 of 10}
  - run: {}
  - wait: PT1H
  - expect: {tasks: 1, answers: [{accepted: false, message: 9 of 10}]}
  - append: {interval: 2024-01-01/P1D}
  - wait: P1D
  - expect: {tasks: 2, verdicts: {quarantined: 1}}
  - tasks: []
  - retry: {}
  - wait: PT1H
  - expect: {tasks: 3, verdicts: {compacted: 1}}
