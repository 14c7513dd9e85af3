# Druid 30 would ignore these keys, or could not load the result. Its filters may keep nulls that tamp's would drop.
druid: 30
main: "deepStorage: {type: local, directory: /deep}\nembedded: {allowUntestedDruid: true}"
steps:
  - ingest: {interval: 2024-03-01/P1D, segments: 2}
  - configure: {wiki: "engine: msq"}
  - expect: {at: 2024-03-01, verdict: excluded, code: release_too_old, message: no engine msq}
  - configure: {wiki: "projections: [{name: p, type: aggregate, groupingColumns: [{type: string, name: a}]}]"}
  - expect: {at: 2024-03-01, code: release_too_old, message: projections}
  - configure: {wiki: "tuningConfig: {indexSpec: {complexMetricCompression: lz4}}\ntamp: {runner: embedded}"}
  - expect: {at: 2024-03-01, code: release_too_old, message: complexMetricCompression}
  - configure: {wiki: "dimensionsSpec: {dimensions: [a, {type: long, name: __time}], forceSegmentSortByTime: false}\ntamp: {runner: embedded}"}
  - expect: {at: 2024-03-01, code: release_too_old, message: sorted by time}
  - configure: {wiki: "transformSpec: {filter: {type: not, field: {type: selector, dimension: a, value: b}}}\ntamp: {runner: embedded}"}
  - expect: {at: 2024-03-01, verdict: due, runner: druid, message: two-valued}
