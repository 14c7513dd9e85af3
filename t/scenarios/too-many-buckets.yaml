# A century can't be cut into minutes. That refuses the one interval, not its neighbours.
steps:
  - configure:
      wiki: "granularitySpec: {segmentGranularity: MINUTE}"
  - ingest: {interval: 1900-01-01/P100Y}
  - ingest: {interval: 2024-01-01/PT1H}
  - expect: {at: 1950-01-01, verdict: excluded, code: too_many_buckets, message: "the limit is 100,000"}
  - expect: {at: 2024-01-01, verdict: due}
