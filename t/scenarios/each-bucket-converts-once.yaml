# Hours become a day once the whole day is old enough.
clock: 2024-06-02T23:00Z
steps:
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: HOUR}
        tamp:
          rules: [{olderThan: P1D, granularitySpec: {segmentGranularity: DAY}}]
  - ingest: {interval: 2024-06-01/PT1H, chunks: 24, state: '{"granularitySpec": {"segmentGranularity": "HOUR"}}'}
  - wait: PT59M
  - expect: {tasks: 0, verdicts: {compacted: 24}}
  - wait: P30D
  - expect: {tasks: [{interval: 2024-06-01/P1D}], verdicts: {compacted: 1}}
