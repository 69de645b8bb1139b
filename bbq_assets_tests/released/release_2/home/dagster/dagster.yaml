# Written once by bbq-assets, and yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 4
run_coordinator:
  module: bbq_assets.defs.run_queue
  class: EndpointAwareQueue
retention:
  sensor:
    purge_after_days:
      skipped: 2
