main: "maxSlots: 1"
steps:
  - configure:
      wiki: |
        skipOffsetFromLatest: P1D
        inputSegmentSizeBytes: 10000000
        skipIntervals: [2024-01-02T05:00Z/PT1H]
  - ingest: {interval: 2024-01-01/P1D, segments: 11}
  - ingest: {interval: 2024-01-02/P1D, chunks: 5, segments: 10}
  - lock: {interval: 2024-01-03/P1D}
  - wait: PT1S
  - expect: {at: 2024-01-01, verdict: excluded, setting: inputSegmentSizeBytes, message: "11,000,000"}
  - expect: {at: 2024-01-02, verdict: excluded, setting: skipIntervals}
  - expect: {at: 2024-01-03, verdict: locked, setting: taskContext.useConcurrentLocks}
  - expect: {at: 2024-01-04, verdict: due, setting: maxSlots, message: waits for a free slot}
  - expect: {at: 2024-01-05, verdict: running}
  - expect: {at: 2024-01-06, verdict: too_recent, setting: skipOffsetFromLatest}
