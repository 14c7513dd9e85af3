# No task spans an empty day, unless one target bucket does.
steps:
  - ingest: {interval: 2024-01-01/P1D, chunks: 2, segments: 2}
  - ingest: {interval: 2024-01-04/P1D, chunks: 2, segments: 2}
  - configure:
      wiki: "granularitySpec: {segmentGranularity: DAY}"
  - expect:
      due: [{interval: 2024-01-05/P1D}, {interval: 2024-01-04/P1D}, {interval: 2024-01-02/P1D}, {interval: 2024-01-01/P1D}]
  - configure:
      wiki: "granularitySpec: {segmentGranularity: MONTH}"
  - expect: {due: [{interval: 2024-01-01/P1M}]}
