# The week reaches into the month, so one task takes both.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2016-06-27/P1W, segments: 2}
  - ingest: {interval: 2016-07-01/P1M, segments: 2}
  - wait: P1D
  - expect: {tasks: [{interval: 2016-06-27/2016-08-01}], verdicts: {compacted: 1}}
