dataSource: edits
skipOffsetFromLatest: PT0S
granularitySpec: {segmentGranularity: DAY}
