# Druid's task succeeds and publishes nothing when a filter drops every row. Trying again would never end.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, segments: 4}
  - tasks: [{output: nothing}]
  - wait: P7D
  - expect: {outcomes: {no_progress: 1}}
  - expect: {at: 2024-01-01, verdict: quarantined, code: no_progress, message: left its inputs as they were}
  # New inputs earn one attempt, and so does a new spec.
  - append: {interval: 2024-01-01/P1D}
  - wait: P7D
  - expect: {outcomes: {no_progress: 2}, verdicts: {quarantined: 1}}
  - tasks: []
  - configure:
      wiki: "tuningConfig: {indexSpec: {dimensionCompression: zstd}}"
  - wait: PT1H
  - expect: {outcomes: {no_progress: 2, succeeded: 1}, verdicts: {compacted: 1}}
