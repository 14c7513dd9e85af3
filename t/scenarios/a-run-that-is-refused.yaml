# Each refusal tells the operator what stands in the way.
steps:
  - configure: {broken: "tamp: {shadw: true}", watched: "tamp: {shadow: true}", wiki: "tamp: {majorAfter: PT0S}"}
  - pause: {dataSource: ""}
  - ingest: {dataSource: broken, interval: 2024-01-01/P1D}
  - ingest: {dataSource: watched, interval: 2024-01-01/P1D}
  - ingest: {dataSource: unmanaged, interval: 2024-01-01/P1D}
  - ingest: {interval: 2024-01-01/P1D, tombstone: true}
  - ingest: {interval: 2024-01-02/P1D, tombstone: true, state: "{}"}
  - append: {interval: 2024-01-02/P1D}
  - run: {dataSource: broken}
  - run: {dataSource: watched}
  - run: {dataSource: unmanaged}
  - run: {interval: 2024-01-01/P1D, mode: major}
  - run: {interval: 2024-01-02/P1D, mode: minor}
  - wait: PT1S
  - expect:
      tasks: 0
      answers:
        - {message: paused}
        - {accepted: false, message: did you mean `shadow`}
        - {accepted: false, message: set tamp.shadow to false}
        - {accepted: false, message: add a file for it}
        - {accepted: true, message: nothing there can be rewritten}
        - {accepted: false, message: Druid can't carry one of its shards}
  # After a minor, only the major is left to do.
  - ingest: {interval: 2024-01-03/P1D, segments: 9, state: "{}"}
  - append: {interval: 2024-01-03/P1D}
  - run: {interval: 2024-01-03/P1D, mode: minor}
  - wait: PT1H
  - run: {interval: 2024-01-03/P1D, mode: minor}
  - wait: PT1S
  - expect: {tasks: [{mode: minor}], answers: [{accepted: true}, {accepted: false, message: no segment is stale}]}
