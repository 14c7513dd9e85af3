# Two chunks of one version overlap, so nobody can say which is visible.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P2D, version: "1"}
  - ingest: {interval: 2024-01-02/P2D, version: "1"}
  - expect: {at: 2024-01-01, interval: 2024-01-01/P3D, verdict: unsafe, code: overlapping_chunks}
