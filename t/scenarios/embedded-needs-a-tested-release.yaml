druid: 35
main: "deepStorage: {type: local, directory: /deep}"
steps:
  - configure:
      wiki: "tamp: {runner: embedded}"
  - ingest: {interval: 2024-01-01/P1D, segments: 4}
  - expect: {at: 2024-01-01, runner: druid}
