#!/usr/bin/env bash
# Installs SLURM, starts a two-node cluster, runs tests/slurm on it and tears it down.
# Needs root on Debian or Ubuntu. Arguments go to pytest.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if [ "${1:-}" != --inside ]; then
    [ "$(id -u)" = 0 ] || { echo "The SLURM tests need root, to make namespaces." >&2; exit 2; }
    if ! hash slurmctld slurmd sbatch munged ip 2>/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            slurmctld slurmd slurm-client munge iproute2
    fi
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    # When the first process of these namespaces ends, the kernel removes every process, link
    # and mount in them. No link leads out.
    unshare --net --mount --uts --pid --fork --mount-proc --kill-child \
        bash "$0" --inside "$state" "$@"
    exit
fi

state=$2
shift 2
chmod 755 "$state"
export SLURM_CONF=$state/slurm.conf TMPDIR=$state/tmp
mkdir "$TMPDIR" "$state/controller"
sed "s|@STATE@|$state|g" "$here/slurm.conf" > "$SLURM_CONF"

hostname head
printf '%s\n' "127.0.0.1 localhost" "10.77.0.1 head" "10.77.0.11 node1" "10.77.0.12 node2" \
    > "$state/hosts"
mount --bind "$state/hosts" /etc/hosts
mount -t tmpfs tmpfs /run
ip link set lo up
ip link add cluster0 type bridge
ip address add 10.77.0.1/24 dev cluster0
ip link set cluster0 up

head -c 128 /dev/urandom > "$state/munge.key"
chmod 600 "$state/munge.key"
munged --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --log-file="$state/munge.log" --seed-file="$state/munge.seed"
slurmctld

for number in 1 2; do
    node=node$number
    mkdir "$state/$node"
    ip netns add "$node"
    ip link add "to-$node" type veth peer name cluster0 netns "$node"
    ip link set "to-$node" master cluster0 up
    ip -n "$node" address add "10.77.0.1$number/24" dev cluster0
    ip -n "$node" link set cluster0 up
    ip -n "$node" link set lo up
    nsenter --net="/run/netns/$node" unshare --uts sh -c "hostname $node && slurmd -N $node"
done

idle_nodes() { sinfo --noheader --states=idle --format=%D; }
for _ in $(seq 60); do
    [ "$(idle_nodes)" = 2 ] && break
    sleep 0.5
done
[ "$(idle_nodes)" = 2 ] || { tail "$state"/*.log; echo "SLURM did not start." >&2; exit 1; }

"${PYTHON:-python}" -m pytest "$here" -o python_files='check_*.py' "$@"
