# A stream. tamp's own runner keeps the recent hours tidy, and after a month they become range-partitioned days.
dataSource: clicks
skipOffsetFromLatest: PT0S
granularitySpec: {segmentGranularity: HOUR}
tamp:
  runner: embedded
  weight: 2
  rules:
    - olderThan: P30D
      granularitySpec: {segmentGranularity: DAY}
      tuningConfig:
        partitionsSpec: {type: range, partitionDimensions: [country, page], targetRowsPerSegment: 5000000}
