# January is old enough to be a month, but its last week runs into February. Were it made a month, that week's task
# would cut it into weeks again. So it waits until the weeks around it are old enough too.
clock: 2024-03-05
steps:
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: WEEK}
        tamp:
          rules: [{olderThan: P30D, granularitySpec: {segmentGranularity: MONTH}}]
  - ingest: {interval: 2024-01-30/P1D, chunks: 3, segments: 2}
  - wait: P7D
  - expect: {tasks: [{interval: 2024-01-29/P1W}]}
  - wait: P100D
  - expect: {tasks: [{}, {interval: 2024-01-01/P2M}], verdicts: {compacted: 2}, rows: 6000}
