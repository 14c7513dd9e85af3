# After a 429 nothing is sent until Retry-After has passed, and then the pace recovers.
main: "maxSlots: 40"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, chunks: 40, segments: 2}
  - overlordBusy: {retryAfter: PT20S}
  - wait: PT19S
  - expect: {tasks: 0, workWaits: true}
  - wait: PT2S
  - expect: {tasks: 1}
  - wait: PT8S
  - expect: {tasks: 40}
