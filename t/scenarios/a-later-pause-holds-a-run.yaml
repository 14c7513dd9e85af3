# A run overrides the pauses before it, and waits for those after it. A pause can end by itself.
main: "maxSlots: 1"
steps:
  - configure: {wiki: "skipOffsetFromLatest: P1Y"}
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 2}
  - pause: {}
  - run: {interval: 2024-01-01/P3D}
  - wait: PT1S
  - expect: {verdicts: {running: 1, due: 2}}
  - pause: {dataSource: "", for: PT2H}
  - wait: PT1H
  - expect: {tasks: 1, verdicts: {compacted: 1, paused: 2}, answers: 1}
  - expect: {at: 2024-01-02, code: operator_pause, message: all datasources until 2024-06-01T14:00:01}
  - wait: PT2H
  - expect: {tasks: 3, answers: [{accepted: true, message: started 3 tasks}]}
