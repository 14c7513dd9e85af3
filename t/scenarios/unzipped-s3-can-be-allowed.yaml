# Whoever has taught Druid 33 to load plain files from S3 can say so.
druid: 33
main: "deepStorage: {type: s3, bucket: segments, zip: false, allowUnzipped: true}"
steps:
  - configure: {wiki: "tamp: {runner: embedded}"}
  - ingest: {interval: 2024-01-01/P1D, segments: 3}
  - wait: PT1H
  - expect: {tasks: [{runner: embedded}], verdicts: {compacted: 1}}
