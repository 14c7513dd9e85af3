# 900 segments of 1 MB gain far more for each byte than 2 of 400 MB, although they are older data.
main: "maxSlots: 1"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-05-31/P1D, segments: 2, bytes: 400000000}
  - ingest: {interval: 2024-05-01/P1D, segments: 900, bytes: 1000000}
  - expect: {due: [{interval: 2024-05-01/P1D, rank: 1}, {interval: 2024-05-31/P1D, rank: 2}]}
  - wait: PT1H
  - expect: {tasks: [{segments: 900}, {segments: 2}]}
