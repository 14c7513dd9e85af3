workers: 540
main: "maxSlots: 40"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 100, segments: 2}
  - wait: PT1H
  - expect: {peakSlots: 40, verdicts: {compacted: 100}}
