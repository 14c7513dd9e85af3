# Each minor takes in the earlier results that are about its own size, so neither segments nor rewrites pile up.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, segments: 20, bytes: 500000000, rows: 4000000, state: "{}"}
  - repeat:
      times: 100
      steps:
        - append: {interval: 2024-01-01/P1D, bytes: 1000000}
        - wait: PT10M
        - expect: {segments: at most 28}
  - expect: {outcomes: {succeeded: 100}, bytesRewritten: at most 500000000, bytesIngested: 100000000}
