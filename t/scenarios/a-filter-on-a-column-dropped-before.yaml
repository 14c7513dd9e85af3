# The config filters on a column and drops it. That is right once. A second pass would drop the rows that the first
# kept, even if late data brings the column back. A minor reads only the late data, and may run.
steps:
  - configure:
      wiki: |
        dimensionsSpec: {dimensions: [page]}
        transformSpec: {filter: {type: selector, dimension: robot, value: "no"}}
  - ingest: {interval: 2024-01-01/P1D, segments: 3, dimensions: "page,robot"}
  - ingest:
      interval: 2024-01-02/P1D
      dimensions: page
      bytes: 100000000
      state: >-
        {"dimensionsSpec": {"dimensions": ["page"]},
         "transformSpec": {"filter": {"type": "selector", "dimension": "robot", "value": "no"}}}
  - expect: {verdicts: {due: 1, compacted: 1}}
  - run: {interval: 2024-01-02/P1D, mode: major}
  - wait: PT0S
  - expect: {answers: [{accepted: false, message: which the compaction that wrote that segment dropped}]}
  - append: {interval: 2024-01-02/P1D, dimensions: "page,robot"}
  - expect: {at: 2024-01-02, verdict: due, mode: minor}
  - append: {interval: 2024-01-02/P1D, dimensions: "page,robot", bytes: 100000000}
  - expect: {at: 2024-01-02, verdict: unsafe, mode: major, code: missing_filter_column, message: '"robot"'}
