# Druid can't carry an append to a month over into days, even under concurrent locks. Those revoke no append,
# so a low priority changes nothing.
steps:
  - configure:
      wiki: |
        granularitySpec: {segmentGranularity: DAY}
        taskContext: {useConcurrentLocks: true}
  - ingest: {interval: 2024-01-01/P1M, segments: 4}
  - lock: {interval: 2024-01-01/P1M, type: APPEND, task: index_kafka_wiki, priority: 0}
  - wait: PT1H
  - expect: {tasks: 0}
  - expect: {at: 2024-01-01, verdict: locked, message: index_kafka_wiki holds a lock of type APPEND on 2024-01-01}
