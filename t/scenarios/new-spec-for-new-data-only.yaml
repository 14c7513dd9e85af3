# A rule keeps the old spec for days older than a week, so the change costs 7 tasks and not 365. The forecast says so.
clock: 2024-06-01
main: "maxSlots: 2"
steps:
  - ingest:
      interval: 2023-06-02/P1D
      chunks: 365
      state: '{"partitionsSpec": {"type": "range", "partitionDimensions": ["a"], "targetRowsPerSegment": 5000}}'
  - configure:
      wiki: |
        tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [a, b], targetRowsPerSegment: 5000}}
        tamp:
          rules:
            - olderThan: P7D
              tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [a], targetRowsPerSegment: 5000}}
  - expect: {forecast: {tasks: 7, rewriteBytes: 7000000, segmentsAfter: 365, fromHistory: false, dropsData: []}}
  - wait: PT12H
  - expect: {tasks: 7, verdicts: {compacted: 365}}
