# A stray segment in 2099 must not move the offset off today's data.
steps:
  - configure: {wiki: "skipOffsetFromLatest: P1D"}
  - ingest: {interval: 2024-05-30/P1D, chunks: 3, segments: 2}
  - ingest: {interval: 2099-01-01/P1D}
  - expect: {verdicts: {due: 1, too_recent: 3}, notes: [far in the future]}
  - expect: {at: 2024-06-01, verdict: too_recent, setting: skipOffsetFromLatest, notBefore: 2024-06-03}
  - expect: {at: 2099-01-01, verdict: too_recent, notBefore: null}
  # A zero offset holds nothing back.
  - configure: {wiki: "skipOffsetFromLatest: PT0S"}
  - expect: {verdicts: {due: 4}}
