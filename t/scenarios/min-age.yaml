# minAge counts from the end of the bucket to the clock, and the verdict says when the wait ends.
clock: 2024-06-01T08:06Z
steps:
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: {type: period, period: PT4H}}
        tamp: {minAge: PT4H}
  - ingest: {interval: 2024-06-01/PT1H, chunks: 9}
  - expect: {at: 2024-06-01T00:00Z, verdict: due}
  - expect: {at: 2024-06-01T04:00Z, verdict: too_recent, setting: tamp.minAge, notBefore: 2024-06-01T12:00Z}
  - wait: PT3H53M59S
  - expect: {tasks: 1}
  - wait: PT1S
  - expect: {running: [{interval: 2024-06-01T04:00Z/PT4H}]}
