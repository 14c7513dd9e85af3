# A misspelt column would drop every row. No task starts, not even by hand, until the config says that it means it.
steps:
  - configure:
      wiki: "transformSpec: {filter: {type: not, field: {type: selector, dimension: usr, value: PereBot}}}"
  - ingest: {interval: 2024-01-01/P1D, chunks: 2, segments: 3, dimensions: "page,user"}
  - run: {mode: major}
  - wait: P1D
  - expect: {tasks: 0, verdicts: {unsafe: 2}, answers: [{accepted: false}], notes: ['"usr", which no segment has']}
  - expect: {at: 2024-01-01, code: missing_filter_column, setting: tamp.allowMissingFilterColumns, message: 'did you mean "user"'}
  # One input with the column is enough. An interval from before the column was added is still held.
  - append: {interval: 2024-01-02/P1D, dimensions: "page,usr"}
  - expect: {verdicts: {unsafe: 1, due: 1}, notes: []}
  # A filter that keeps the rows without the column is right as it is.
  - configure:
      wiki: "transformSpec: {filter: {type: not, field: {type: istrue, field: {type: selector, dimension: usr, value: PereBot}}}}"
  - expect: {verdicts: {due: 2}}
  - configure:
      wiki: |
        transformSpec: {filter: {type: selector, dimension: usr, value: PereBot}}
        tamp: {allowMissingFilterColumns: true}
  - wait: P1D
  - expect: {verdicts: {compacted: 2}}
