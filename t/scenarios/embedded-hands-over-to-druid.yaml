# On Druid 33 only the embedded runner has minor tasks. What it declines goes to Druid, as a major.
druid: 33
main: "deepStorage: {type: local, directory: /deep}"
steps:
  - configure:
      wiki: "tamp: {runner: embedded}"
  - ingest: {interval: 2024-01-01/P1D, chunks: 2, segments: 9, state: "{}"}
  - append: {interval: 2024-01-01/P1D, chunks: 2}
  - tasks: [{runner: embedded, interval: 2024-01-01/P1D, outcome: declined, error: it holds arrays}]
  - wait: PT1H
  - expect:
      tasks:
        - {runner: embedded, mode: minor, outcome: succeeded, slots: 0}
        - {runner: embedded, mode: minor, outcome: declined}
        - {runner: druid, mode: major, outcome: succeeded, slots: 1}
  # A `run` that is declined keeps its overrides.
  - pause: {}
  - run: {interval: 2024-01-01/P1D, mode: major}
  - wait: PT1H
  - expect: {tasks: [{}, {}, {}, {runner: embedded, request: 2}, {runner: druid, request: 2, outcome: succeeded}]}
