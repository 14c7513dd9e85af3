main: "maxSlots: 1"
steps:
  - configure: {wiki: "skipOffsetFromLatest: P7D"}
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 2}
  - lock: {interval: 2024-01-03/P1D}
  - pause: {}
  - expect: {answers: [{accepted: true}]}
  # It overrides the offset and the pause, but neither the slots nor a lock.
  - run: {interval: 2024-01-01/P3D}
  - wait: PT1S
  - expect: {running: 1, answers: []}
  - wait: PT1H
  - expect: {tasks: 2, answers: [{accepted: true, message: "started 2 tasks, and left out 1"}]}
  - run: {interval: 2024-01-01/P1D}
  - run: {interval: 2024-01-01/P1D, mode: major}
  - run: {interval: 2030-01-01/P1D}
  - run: {dataSource: wikki}
  - wait: PT1H
  - expect:
      tasks: 3
      answers:
        - {accepted: true, message: compacted already}
        - {accepted: true, message: started 1 task}
        - {accepted: false, message: no segment in 2030}
        - {accepted: false, message: wikki has no used segment}
  # --minor overrides minorBelowPercent, but not what a minor needs.
  - append: {interval: 2024-01-01/P1D, segments: 5}
  - ingest: {interval: 2024-01-02/P1D, segments: 2}
  - run: {interval: 2024-01-01/P1D, mode: minor}
  - run: {interval: 2024-01-02/P1D, mode: minor}
  - wait: PT1S
  - expect:
      running: [{mode: minor, segments: 5}]
      answers: [{accepted: true}, {accepted: false, message: every segment is stale}]
