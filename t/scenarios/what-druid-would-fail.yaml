# A task that Druid is sure to fail is never sent, not even for a run. The verdict says what works.
main: "deepStorage: {type: local, directory: /deep}"
steps:
  - ingest: {interval: 2024-03-01/PT1H, chunks: 3, segments: 2}
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: {type: period, period: P1D, timeZone: Asia/Shanghai}}
        tuningConfig: {partitionsSpec: {type: hashed, numShards: 2}, maxNumConcurrentSubTasks: 2}
  - run: {}
  - wait: PT1H
  - expect: {at: 2024-03-01, verdict: excluded, code: druid_would_fail, message: "range or dynamic partitions, or tamp.runner"}
  - expect: {tasks: 0, answers: [{accepted: false, message: time zone}]}
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: {type: period, period: P1D, timeZone: Asia/Shanghai}}
        tuningConfig: {partitionsSpec: {type: hashed}, maxNumConcurrentSubTasks: 2}
  - expect: {verdicts: {due: 1}}
  - configure: {wiki: "engine: msq\ngranularitySpec: {segmentGranularity: {type: period, period: P1D, timeZone: Asia/Shanghai}}"}
  - expect: {at: 2024-03-01, code: druid_would_fail, message: "engine msq refuses a segmentGranularity"}
  - configure: {wiki: "engine: msq\nmetricsSpec: [{type: longSum, name: n, fieldName: n}]"}
  - expect: {at: 2024-03-01, code: druid_would_fail, message: "rollup: true"}
  - configure:
      wiki: "engine: msq\ntuningConfig: {partitionsSpec: {type: range, partitionDimensions: [a], targetRowsPerSegment: 9, assumeGrouped: true}}"
  - expect: {at: 2024-03-01, code: druid_would_fail, message: assumeGrouped}
  # Without a granularity in the config, only the odd chunk is held.
  - configure: {wiki: "engine: msq"}
  - ingest: {interval: 2024-04-01T10:00/PT5H, segments: 2}
  - expect: {verdicts: {due: 3, excluded: 1}}
  - configure: {wiki: "engine: msq\ntamp: {runner: embedded}"}
  - expect: {verdicts: {due: 4}}
