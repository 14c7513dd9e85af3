# What the config or the sizes show that the embedded runner would decline, it never gets.
main: |
  deepStorage: {type: s3, bucket: segments}
  embedded: {scratchSize: 1GB}
steps:
  - configure:
      wiki: |
        tamp: {runner: embedded}
        transformSpec: {filter: {type: javascript, dimension: page, function: "function(x) { return true }"}}
  - pause: {}
  - ingest: {interval: 2024-01-01/P1D, segments: 3}
  - expect: {at: 2024-01-01, runner: druid}
  - configure: {wiki: "tamp: {runner: embedded}"}
  - ingest: {interval: 2024-01-02/P1D, segments: 3, bytes: 500000000}
  - resume: {}
  - expect: {at: 2024-01-01, runner: embedded}
  - expect: {at: 2024-01-02, runner: druid, message: "would decline it: its segments are larger than embedded.scratchSize"}
  - wait: PT2H
  - expect: {outcomes: {succeeded: 2}}
  # The columns that this config keeps may fit, which only the files can tell.
  - configure:
      wiki: |
        tamp: {runner: embedded}
        dimensionsSpec: {dimensions: [page]}
  - pause: {}
  - ingest: {interval: 2024-01-03/P1D, segments: 3, bytes: 500000000}
  - expect: {at: 2024-01-03, runner: embedded}
