# Worker processes on this machine, listening on loopback only.
local:
  n-workers: null          # null: one for each core
  threads-per-worker: 1
  memory-limit: auto       # for each worker, such as 2GB
