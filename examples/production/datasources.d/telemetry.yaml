# Rolls year-old data up to hours and drops its debug rows, on weekend nights only. That can't be undone, so it starts
# in shadow: `tampctl status telemetry` shows the cost first.
dataSource: telemetry
skipIntervals: ["2023-01-01/2023-02-01"]
granularitySpec:
  segmentGranularity: {type: period, period: P1D, timeZone: Europe/Berlin}
tamp:
  shadow: true
  maxSlots: 4
  windows:
    - {days: [fri, sat], from: "22:00", to: "05:00", timeZone: Europe/Berlin}
  rules:
    - olderThan: P1Y
      granularitySpec: {queryGranularity: HOUR, rollup: true}
      dimensionsSpec:
        dimensions: [service, level, {type: long, name: status}]
      metricsSpec:
        - {type: longSum, name: events, fieldName: events}
        - {type: doubleMax, name: latency, fieldName: latency}
      transformSpec:
        filter:
          type: not
          field: {type: selector, dimension: level, value: debug}
