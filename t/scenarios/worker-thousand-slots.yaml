# 1,000 slots are all used and never exceeded, and are shared by weight. Each task takes a minute.
main: "maxSlots: 1000\nsubmitInterval: PT0S"
workers: 2000
steps:
  - configure: {wiki: "tamp: {runner: worker, weight: 3}", logs: "tamp: {runner: worker}"}
  - ingest: {interval: 2020-01-01/PT1H, chunks: 1500, segments: 2, bytes: 200000000}
  - ingest: {dataSource: logs, interval: 2020-01-01/PT1H, chunks: 500, segments: 2, bytes: 200000000}
  - wait: PT30S
  - expect: {verdicts: {running: 1000, due: 1000}, slotsUsed: 1000}
  - wait: PT2M
  - expect: {verdicts: {compacted: 2000}, peakSlots: 1000}
