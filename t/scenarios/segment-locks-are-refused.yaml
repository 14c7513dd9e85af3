# Segment locks are deprecated, and would not make a task minor anyway.
steps:
  - configure:
      wiki: "taskContext: {forceTimeChunkLock: false}"
  - ingest: {interval: 2024-01-01/P1D, segments: 4}
  - expect: {at: 2024-01-01, verdict: error, code: bad_config, message: useConcurrentLocks}
