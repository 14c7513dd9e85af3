# The first interval passes. When a later one drops too many rows, the tasks beside it are stopped before they publish.
steps:
  - configure:
      wiki: |
        transformSpec: {filter: {type: selector, dimension: page, value: x}}
        tamp: {maxDroppedPercent: 5}
  - ingest: {interval: 2024-01-01/P1D, chunks: 4, segments: 3}
  - tasks:
      - {interval: 2024-01-01/P1D, takes: PT1H}
      - {interval: 2024-01-02/P1D, hold: dropped_too_many, finding: its filter dropped 9 of 10 rows}
  - wait: P1D
  - expect: {outcomes: {succeeded: 3, cancelled: 1}, verdicts: {compacted: 3, unsafe: 1}}
  - configure:
      wiki: |
        transformSpec: {filter: {type: selector, dimension: page, value: x}}
        tamp: {maxDroppedPercent: 95}
  - wait: P1D
  - expect: {verdicts: {compacted: 4}}
