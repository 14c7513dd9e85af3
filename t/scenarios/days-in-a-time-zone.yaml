# Days in Asia/Kolkata start at 18:30 UTC.
steps:
  - configure:
      wiki: "granularitySpec: {segmentGranularity: {type: period, period: P1D, timeZone: Asia/Kolkata}}"
  - ingest: {interval: 2024-01-01T10:00Z/PT1H, chunks: 3}
  - wait: PT1H
  - expect: {tasks: [{interval: 2023-12-31T18:30Z/P1D}], verdicts: {compacted: 1}}
