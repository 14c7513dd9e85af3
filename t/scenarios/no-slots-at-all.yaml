# maxSlots: 0 stops both runners, and the status says so.
main: |
  maxSlots: 0
  deepStorage: {type: local, directory: /deep}
steps:
  - configure: {A: "", B: "tamp: {runner: embedded}"}
  - ingest: {dataSource: A, interval: 2024-01-01/P1D}
  - ingest: {dataSource: B, interval: 2024-01-01/P1D}
  - wait: PT1H
  - expect:
      tasks: 0
      workWaits: false
      forecast: {tasks: 2, minutes: -1}
      notes: ["a task needs 1 slot, but maxSlots allows 0", "a task needs 1 slot, but maxSlots allows 0"]
