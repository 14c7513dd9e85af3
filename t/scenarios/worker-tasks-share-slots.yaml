# Small chunks of one datasource go to a worker together, in one slot. A large one goes alone.
main: "maxSlots: 2\nembedded: {maxTasksPerCommit: 10}"
steps:
  - configure: {wiki: "tamp: {runner: worker}"}
  - ingest: {interval: 2024-05-01/P1D, chunks: 25, segments: 4}
  - wait: PT30S
  - expect: {verdicts: {running: 20, due: 5}, slotsUsed: 2}
  - wait: PT1H
  - expect: {outcomes: {succeeded: 25}, peakSlots: 2}
  - ingest: {interval: 2024-04-01/P1D, chunks: 3, segments: 4, bytes: 100000000}
  - wait: PT30S
  - expect: {verdicts: {compacted: 25, running: 2, due: 1}, slotsUsed: 2}
