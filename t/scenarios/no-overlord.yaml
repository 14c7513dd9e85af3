# Without an Overlord the verdicts are the same, with locks from the database, and nothing starts.
druid: 0
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 2, segments: 9, state: "{}"}
  - append: {interval: 2024-01-01/P1D, chunks: 2}
  - lock: {interval: 2024-01-02/P1D}
  - run: {interval: 2024-01-01/P1D}
  - wait: P1D
  - expect: {at: 2024-01-01, verdict: due, mode: minor, runner: null}
  - expect:
      tasks: 0
      workWaits: false
      verdicts: {due: 1, locked: 1}
      notes: [set overlord.urls]
      answers: [{accepted: false, message: set overlord.urls}]
