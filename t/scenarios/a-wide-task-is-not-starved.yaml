# A task of four slots gets them, although small tasks could always refill each slot as it comes free.
main: "maxSlots: 4"
steps:
  - configure:
      wide: "tuningConfig: {maxNumConcurrentSubTasks: 3}"
      too_wide: "tuningConfig: {maxNumConcurrentSubTasks: 4}"
      wiki: ""
  - ingest: {interval: 2024-01-01/P1D, chunks: 100, segments: 2}
  - tasks: [{interval: 2024-04-09/P1D, takes: PT30S}]
  - wait: PT40S
  - ingest: {dataSource: wide, interval: 2024-01-01/P1D, segments: 2}
  - ingest: {dataSource: too_wide, interval: 2024-01-01/P1D, segments: 2}
  - wait: PT1M
  - expect: {running: [{dataSource: wide, slots: 4}]}
  # One that can never fit says so, and holds nothing up.
  - wait: PT1H
  - expect: {verdicts: {compacted: 101, due: 1}, workWaits: false, notes: ["a task needs 5 slots, but maxSlots allows 4"]}
