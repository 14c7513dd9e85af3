# Weeks tie three months together. A task on fewer would hide rows of the next month that it had not read.
steps:
  - configure:
      A: "granularitySpec: {segmentGranularity: WEEK}"
      B: |
        granularitySpec: {segmentGranularity: WEEK}
        ioConfig: {dropExisting: true}
  # So few rows that some weeks get none.
  - ingest: {dataSource: A, interval: 2015-01-01/P1M, chunks: 3, rows: 3}
  - ingest: {dataSource: B, interval: 2015-01-01/P1M, chunks: 3, rows: 3}
  - wait: P7D
  - expect:
      tasks: [{interval: 2014-12-29/2015-04-06}, {interval: 2014-12-29/2015-04-06}]
      rows: 18
      verdicts: {compacted: 28}
