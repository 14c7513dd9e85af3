# Turns hourly segments into daily ones, right up to the newest data.
dataSource: edits
skipOffsetFromLatest: PT0S
granularitySpec: {segmentGranularity: DAY}
