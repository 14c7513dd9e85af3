# A hold that covers the datasource outlasts new data, and ends with a new config.
steps:
  - configure: {wiki: "tamp: {maxSlots: 1}"}
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 3}
  - tasks: [{hold: dropped_too_many, finding: it dropped 9 of 10 rows}]
  - wait: P1D
  - expect: {verdicts: {compacted: 1, unsafe: 2}}
  - append: {interval: 2024-01-01/P1D}
  - wait: P1D
  - expect: {at: 2024-01-01, verdict: unsafe, code: dropped_too_many, message: 9 of 10}
  - tasks: []
  - configure: {wiki: "tamp: {maxSlots: 1, maxAttempts: 9}"}
  - wait: P1D
  - expect: {verdicts: {compacted: 3}}
