# MSQ would apply the filter but not record it, so the interval would be rewritten and then quarantined.
druid: 33
steps:
  - ingest: {interval: 2024-03-01/P1D, segments: 2}
  - configure: {wiki: "engine: msq\ntransformSpec: {filter: {type: selector, dimension: a, value: b}}"}
  - wait: PT1H
  - expect: {at: 2024-03-01, verdict: excluded, code: druid_would_fail, message: "engine: native"}
  - expect: {tasks: 0}
