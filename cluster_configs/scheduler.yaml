# A Dask scheduler that is already running.
scheduler:
  address: null            # tcp://host:8786 or tls://host:8786
  scheduler-file: null     # or the file written by `dask scheduler --scheduler-file`
  tls-ca-file: null        # null: taken from Dask's own configuration
  tls-cert: null
  tls-key: null

hillfold:
  worker-timeout: 2 minutes  # how long to wait for the scheduler file, then for a worker
