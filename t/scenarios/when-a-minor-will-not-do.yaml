steps:
  - configure:
      at_the_threshold: "tamp: {minorBelowPercent: 25}"
      below_it: "tamp: {minorBelowPercent: 26}"
      hashed: "tuningConfig: {partitionsSpec: {type: hashed, numShards: 3}}"
      never: "tamp: {minorBelowPercent: 0}"
  - ingest: {dataSource: at_the_threshold, interval: 2024-01-01/P1D, segments: 3, state: "{}"}
  - ingest: {dataSource: below_it, interval: 2024-01-01/P1D, segments: 3, state: "{}"}
  - ingest: {dataSource: hashed, interval: 2024-01-01/P1D, segments: 3, state: '{"partitionsSpec": {"type": "hashed", "numShards": 3}}'}
  - ingest: {dataSource: never, interval: 2024-01-01/P1D, segments: 3, state: "{}"}
  - append: {dataSource: at_the_threshold, interval: 2024-01-01/P1D}
  - append: {dataSource: below_it, interval: 2024-01-01/P1D}
  - append: {dataSource: hashed, interval: 2024-01-01/P1D}
  - append: {dataSource: never, interval: 2024-01-01/P1D}
  - expect: {dataSource: at_the_threshold, at: 2024-01-01, stale: 1, mode: major}
  - expect: {dataSource: below_it, at: 2024-01-01, stale: 1, mode: minor}
  - expect: {dataSource: hashed, at: 2024-01-01, stale: 1, mode: major}
  - expect: {dataSource: never, at: 2024-01-01, stale: 1, mode: major}
