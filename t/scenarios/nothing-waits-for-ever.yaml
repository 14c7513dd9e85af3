# Better work arrives faster than one slot can do it. The poor day still gets its turn.
main: "maxSlots: 1"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2020-01-01/P1D, segments: 2, bytes: 400000000, created: 2024-05-31}
  - ingest: {interval: 2024-01-01/P1D, chunks: 50, segments: 20}
  - expect: {at: 2020-01-01, rank: 8}
  - wait: PT9M
  - expect: {at: 2020-01-01, verdict: compacted}
