# Workers submitted as SLURM jobs.
# The keys under `jobqueue` are dask-jobqueue's. A null takes its value from Dask's configuration.
jobqueue:
  slurm:
    name: hillfold
    cores: 8               # for each job
    processes: 4
    memory: 16GB           # for each job
    walltime: "01:00:00"
    queue: null
    account: null
    interface: null        # the network that joins this machine and the nodes, such as ib0
    shared-temp-directory: null  # where the run's TLS keys go; null: the working directory
    log-directory: null
    job-script-prologue:   # add `module load` lines here
      # Numba's cache has no lock, so nodes must not share one.
      - export NUMBA_CACHE_DIR="$(mktemp -d)"
      - trap 'rm -rf "$NUMBA_CACHE_DIR"' EXIT

hillfold:
  jobs: 4                  # kept running until the connection closes
  worker-timeout: 1 hour   # how long the first job may wait in the queue
