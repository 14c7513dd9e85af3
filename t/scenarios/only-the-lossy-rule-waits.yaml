# While one old interval tries a rule that drops data, young ones go on.
steps:
  - configure: {wiki: "tamp: {rules: [{olderThan: P30D, granularitySpec: {rollup: true}}]}"}
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 9}
  - ingest: {interval: 2024-05-20/P1D, chunks: 3, segments: 2}
  - wait: PT30S
  - expect: {running: 4}
