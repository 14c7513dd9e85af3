# Day 3 is locked. The others run, and day 3 is planned afresh afterwards.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 4}
  - lock: {interval: 2024-01-03/P1D, task: index_backfill, priority: 50}
  - wait: PT1H
  - expect: {verdicts: {compacted: 2, locked: 1}, workWaits: false}
  - expect: {at: 2024-01-03, code: ingestion_lock, message: index_backfill}
  - ingest: {interval: 2024-01-03/P1D, segments: 7}
  - othersFinish:
  - wait: PT1H
  - expect: {tasks: [{segments: 4}, {segments: 4}, {segments: 7}], verdicts: {compacted: 3}}
