# Druid 33 can't load plain files from S3, so the embedded runner writes none. Druid's own task is not affected.
druid: 33
main: "deepStorage: {type: s3, bucket: segments, zip: false}"
steps:
  - configure: {wiki: "tamp: {runner: embedded}"}
  - ingest: {interval: 2024-01-01/P1D, segments: 3}
  - wait: P1D
  - expect: {tasks: 0}
  - expect: {at: 2024-01-01, verdict: unsafe, code: unzipped_unsupported, setting: deepStorage.allowUnzipped, message: "zip: true"}
  - configure: {wiki: "tamp: {runner: druid}"}
  - wait: PT1H
  - expect: {tasks: 1, verdicts: {compacted: 1}}
