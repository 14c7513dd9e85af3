# 15 October 2017 began at 01:00 in São Paulo. Druid's task refuses that day, and the embedded runner does not.
main: "deepStorage: {type: local, directory: /deep}"
steps:
  - configure: {wiki: "granularitySpec: {segmentGranularity: {type: period, period: P1D, timeZone: America/Sao_Paulo}}"}
  - ingest: {interval: 2017-10-14T12:00/PT1H, chunks: 48}
  - wait: PT1H
  - expect: {verdicts: {compacted: 2, excluded: 1}, outcomes: {succeeded: 2}}
  - expect: {at: 2017-10-15T12:00, code: druid_would_fail, setting: tamp.runner, message: not aligned}
  - configure:
      wiki: "granularitySpec: {segmentGranularity: {type: period, period: P1D, timeZone: America/Sao_Paulo}}\ntamp: {runner: embedded}"
  - wait: PT1H
  - expect: {verdicts: {compacted: 3}}
