# Many small tasks are open at once, so that one commit publishes them all. Together they hold one of Druid's slots.
main: |
  maxSlots: 2
  deepStorage: {type: local, directory: /deep}
  embedded: {maxTasks: 2, maxTasksPerCommit: 10}
steps:
  - configure: {large: "tamp: {runner: embedded}", small: "tamp: {runner: embedded}", wiki: ""}
  - ingest: {dataSource: large, interval: 2024-01-01/P1D, chunks: 5, segments: 4, bytes: 100000000}
  - wait: PT1S
  - expect: {running: 2, slotsUsed: 1}
  - ingest: {dataSource: small, interval: 2024-01-01/P1D, chunks: 30, segments: 4}
  - ingest: {interval: 2024-01-01/P1D, chunks: 5, segments: 4}
  - wait: PT1S
  - expect: {running: 13, slotsUsed: 2}
  - wait: PT1H
  - expect: {verdicts: {compacted: 40}, peakSlots: at most 2}
