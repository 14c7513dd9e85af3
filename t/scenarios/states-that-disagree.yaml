# What a config leaves open, a task takes from one input and forces on the others. Where the states show that, it is held.
steps:
  - configure: {wiki: "granularitySpec: {segmentGranularity: DAY}"}
  - ingest: {interval: 2024-01-01T00/PT1H, state: '{"granularitySpec": {"queryGranularity": "FIFTEEN_MINUTE"}}'}
  - ingest: {interval: 2024-01-01T01/PT1H, state: '{"granularitySpec": {"queryGranularity": "TEN_MINUTE"}}'}
  - ingest: {interval: 2024-01-02T00/PT1H, state: '{"granularitySpec": {"queryGranularity": "FIFTEEN_MINUTE"}}'}
  - ingest: {interval: 2024-01-02T01/PT1H, state: '{"granularitySpec": {"queryGranularity": "MINUTE"}}'}
  - ingest: {interval: 2024-01-03T00/PT1H, state: '{"dimensionsSpec": {"dimensions": ["k"]}}'}
  - ingest: {interval: 2024-01-03T01/PT1H, state: '{"dimensionsSpec": {"dimensions": [{"type": "long", "name": "k"}]}}'}
  - expect: {at: 2024-01-01, verdict: unsafe, code: timestamps_would_move, setting: granularitySpec.queryGranularity}
  - expect: {at: 2024-01-02, verdict: due, losses: []}
  - expect: {at: 2024-01-03, verdict: unsafe, code: conflicting_types, message: 'column "k"'}
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: DAY, queryGranularity: FIVE_MINUTE}
        dimensionsSpec: {dimensions: [k]}
  - expect: {verdicts: {due: 3}}
