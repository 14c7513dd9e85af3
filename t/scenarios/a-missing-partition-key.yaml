# A key that no segment of the datasource has is a slip. One that only some intervals lack is not.
steps:
  - configure:
      wiki: "tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [page, chanel], targetRowsPerSegment: 1000}}"
  - ingest: {interval: 2024-01-01/P1D, segments: 3, dimensions: "page"}
  - ingest: {interval: 2024-01-02/P1D, segments: 3, dimensions: "channel,page"}
  - wait: P1D
  - expect: {tasks: 0, verdicts: {unsafe: 2}}
  - expect: {at: 2024-01-01, code: missing_partition_key, setting: tamp.allowMissingPartitionKeys, message: 'did you mean "channel"'}
  - configure:
      wiki: "tuningConfig: {partitionsSpec: {type: hashed, partitionDimensions: [channel]}}"
  - expect: {verdicts: {due: 2}}
  - configure:
      wiki: |
        tuningConfig: {partitionsSpec: {type: single_dim, partitionDimension: chanel, targetRowsPerSegment: 1000}}
        tamp: {allowMissingPartitionKeys: true}
  - expect: {verdicts: {due: 2}}
