# What each service may write on the bus. templates/_rights.tpl turns this file into NATS permissions, and a test in
# services/internal/bus compares it with the code. All four services may read the state and the blobs.
#
#   keys       the keys that the service writes in the bucket pawl_state
#   leases     the leases that it takes in pawl_leases; it may also write each lease's failure record in pawl_state
#   serves     the queues whose jobs it runs
#   queues     the queues that it adds jobs to
#   events     the kinds of event that it publishes
#   reads      other streams that it reads
#   publish    other subjects that it publishes to
#   subscribe  other subjects that it subscribes to
scanner:
  keys: [archive.>, demand.>, fileedit.>, history.>, inventory.>, merges.>, notes.>, observation.>,
         source.>, store.>, sweep, trouble.>, unread.>]
  leases: [observe.>, schedule, tidy]
  serves: [archive, fileedit, history, merges, notes, read, scan]
  queues: [archive, fileedit, history, merges, notes, read, requests, scan]
  publish:
    - $KV.pawl_blobs.>
    - $JS.API.STREAM.CREATE.KV_pawl_blobs
    - $JS.API.STREAM.CREATE.KV_pawl_leases
    - $JS.API.STREAM.CREATE.KV_pawl_state
    - $JS.API.STREAM.CREATE.KV_pawl_verdicts
    - $JS.API.STREAM.CREATE.PAWL_EVENTS
    - $JS.API.STREAM.CREATE.PAWL_JOBS
    - $JS.API.STREAM.UPDATE.KV_pawl_blobs
    - $JS.API.STREAM.UPDATE.KV_pawl_leases
    - $JS.API.STREAM.UPDATE.KV_pawl_state
    - $JS.API.STREAM.UPDATE.KV_pawl_verdicts
    - $JS.API.STREAM.UPDATE.PAWL_EVENTS
    - $JS.API.STREAM.UPDATE.PAWL_JOBS
    - $JS.API.STREAM.PURGE.KV_pawl_blobs
    - $JS.API.STREAM.PURGE.KV_pawl_state
    - pawl.inbox.>
  subscribe: [pawl.observations.>]
policy-engine:
  keys: [announced.>, controls.>, heads.>, round.>, wants.>]
  leases: [collect, decide.>]
  serves: [fix, others, preflight]
  queues: [comments, fix, others, preflight, requests, write]
  events: [blocked, control, upgrade_failed]
  reads: [KV_pawl_verdicts]
  publish: [$KV.pawl_blobs.>, $KV.pawl_verdicts.>]
git-committer:
  keys: [claim.>, comments.>, cursor.>, issue.>, outcome.>, patches.>, requests.>, unwritten.>, writebacks.>]
  leases: [writeback.>]
  serves: [comments, issue, requests, write]
  queues: [issue, requests]
  events: [committed, patched, pull_request, write_failed]
  publish: [$KV.pawl_blobs.>]
notifier:
  keys: [delivery.>, threads.>]
  leases: [digest.>, notify.>]
  reads: [PAWL_EVENTS]
  # The notifier pulls events from each destination's consumer, and acknowledges them. The second form of the ACK
  # subject includes a JetStream domain and an account.
  publish: [$JS.API.CONSUMER.MSG.NEXT.PAWL_EVENTS.*, $JS.ACK.PAWL_EVENTS.>, $JS.ACK.*.*.PAWL_EVENTS.>]
