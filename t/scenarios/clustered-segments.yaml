# A task without a baseTable would make strings of all columns of a clustered segment.
steps:
  - configure: {wiki: "granularitySpec: {segmentGranularity: DAY}"}
  - ingest: {interval: 2024-01-01/P1D, segments: 2, dimensions: "", clustered: true}
  - ingest: {interval: 2024-01-02/PT1H, chunks: 2, state: '{"baseTable": {"type": "clusteredValueGroups"}}'}
  - ingest: {interval: 2024-01-03/P1D, segments: 2, dimensions: page}
  - wait: P1D
  - expect: {tasks: 1, verdicts: {excluded: 2, compacted: 1}}
  - expect: {at: 2024-01-01, code: clustered_segments, message: baseTable}
