# A day has 1,440 minutes, but 200 rows can fill no more than 200 of them.
steps:
  - configure: {wiki: "granularitySpec: {segmentGranularity: MINUTE}"}
  - ingest: {interval: 2024-05-01/P1D, segments: 2, rows: 100}
  - expect: {forecast: {segmentsAfter: 200}}
