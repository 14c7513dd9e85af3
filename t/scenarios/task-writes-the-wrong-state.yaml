# A task replaces its inputs, but what it writes is stale too. That must not loop either.
steps:
  - configure:
      wiki: "tuningConfig: {indexSpec: {dimensionCompression: zstd}}"
  - ingest: {interval: 2024-01-01/P1D, chunks: 2, segments: 4}
  - tasks:
      - {interval: 2024-01-01/P1D, output: wrong_state}
      - {interval: 2024-01-02/P1D, output: no_state}
  - wait: P7D
  - expect: {at: 2024-01-01, verdict: quarantined, message: still differ from the config}
  - expect: {at: 2024-01-02, verdict: quarantined, message: carry no compaction state}
  - expect: {outcomes: {no_progress: 2, succeeded: 1}}
  # The same for minor tasks, whose kept segments do match.
  - configure:
      minor: "tuningConfig: {indexSpec: {dimensionCompression: zstd}}"
  - ingest: {dataSource: minor, interval: 2024-01-01/P1D, chunks: 2, segments: 9, state: '{"indexSpec": {"dimensionCompression": "zstd"}}'}
  - append: {dataSource: minor, interval: 2024-01-01/P1D, chunks: 2}
  - wait: P1D
  - expect: {dataSource: minor, at: 2024-01-01, verdict: quarantined, mode: minor, message: still differ from the config}
  - expect: {dataSource: minor, at: 2024-01-02, verdict: quarantined, mode: minor, message: carry no compaction state}
