# The month is hidden where the day lies, so the day alone is closed, and the month is not rewritten.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1M, state: "{}"}
  - ingest: {interval: 2024-01-10/P1D, segments: 4}
  - expect: {verdicts: {compacted: 2, due: 1}, segments: 5}
  - wait: P1D
  - expect: {tasks: [{interval: 2024-01-10/P1D}], verdicts: {compacted: 1}}
