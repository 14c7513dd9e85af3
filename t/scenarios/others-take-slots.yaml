# Other people's compaction tasks count against the budget. Of 10 slots they leave one, so only a one-slot task starts.
main: "maxSlots: 10"
steps:
  - configure:
      parallel: "tuningConfig: {maxNumConcurrentSubTasks: 2}"
      wiki: ""
  - ingest: {dataSource: parallel, interval: 2024-01-01/P1D, segments: 50}
  - ingest: {interval: 2024-01-01/P1D, chunks: 3, segments: 2}
  - foreignTask: {id: native_with_4_subtasks, interval: 2024-01-03/P1D, slots: 5}
  - foreignTask: {id: msq_with_4_tasks, dataSource: other, slots: 4}
  - wait: PT30S
  - expect: {running: [{dataSource: wiki, interval: 2024-01-02/P1D, slots: 1}], slotsUsed: 10}
  - expect: {at: 2024-01-03, verdict: running, code: foreign_task, message: native_with_4_subtasks}
  # `tampd --once` does not wait for other people's tasks.
  - wait: PT1H
  - expect: {verdicts: {compacted: 2, running: 1, due: 1}, workWaits: false}
