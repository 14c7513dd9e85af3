# A tenth of the workers' capacity, but always enough for one task: range partitioning takes two slots.
workers: 4
steps:
  - configure:
      wiki: "tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [page], targetRowsPerSegment: 5000}}"
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 2}
  - wait: PT1H
  - expect: {peakSlots: 2, verdicts: {compacted: 3}}
