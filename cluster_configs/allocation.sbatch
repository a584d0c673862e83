#!/usr/bin/env bash
# A SLURM batch script that runs scheduler, workers and one command inside one allocation.
#
#   sbatch allocation.sbatch cluster data.parquet --out labels.parquet
#
# The job's exit status is the command's. A requeued job continues from the command's store.
#SBATCH --job-name=hillfold
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

set -euo pipefail

# Add `module load` lines here, or submit from a shell in which hillfold is installed.
python=${HILLFOLD_PYTHON:-python}
# The network that joins the nodes, such as ib0. Unless set, the node's only one.
interface=${HILLFOLD_INTERFACE:-$("$python" -m hillfold.cluster_configs.network)}

# The folder is new for each attempt, so a requeued job never meets an old address or key.
rm -rf "$PWD/.hillfold-job-$SLURM_JOB_ID-"*
private=$(mktemp -d "$PWD/.hillfold-job-$SLURM_JOB_ID-XXXXXX")
trap 'trap "" TERM; rm -rf "$private"; kill $(jobs -p) 2>/dev/null || true' EXIT
"$python" -m hillfold.cluster_configs.tls "$private"
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$private/certificate.pem
for role in CLIENT SCHEDULER WORKER; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$private/certificate.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$private/key.pem"
done
export DASK_LOGGING__DISTRIBUTED=warning

# Dask serves HTTP on every interface unless given an address, even with no dashboard.
shared=(--scheduler-file "$private/scheduler.json" --interface "$interface" --protocol tls
        --no-dashboard --dashboard-address 127.0.0.1:0
        --preload hillfold.cluster_configs.tls_guard)
"$python" -m distributed.cli.dask_scheduler "${shared[@]}" --port 0 &

threads=${SLURM_CPUS_PER_TASK:-1}
memory=${SLURM_MEM_PER_CPU:+$((SLURM_MEM_PER_CPU * threads))MiB}
# Numba's cache has no lock, so each worker has its own, on its node.
srun --cpus-per-task="$threads" --kill-on-bad-exit=0 --wait=0 bash -c '
    export NUMBA_CACHE_DIR=$(mktemp -d)
    trap "rm -rf \"\$NUMBA_CACHE_DIR\"" EXIT
    "$@"' worker \
    "$python" -m distributed.cli.dask_worker "${shared[@]}" \
    --nthreads "$threads" --memory-limit "${memory:-auto}" --death-timeout 120 &

status=0
"$python" -m hillfold "$@" --scheduler-file "$private/scheduler.json" || status=$?

# Workers that are told to stop leave a clean log. One that is signalled prints tracebacks.
timeout 30 "$python" -c '
import sys, distributed
distributed.Client(scheduler_file=sys.argv[1]).shutdown()' "$private/scheduler.json" || true
exit "$status"
