#!/usr/bin/env bash
# Runs a command beside a private one-node SLURM cluster, and exits with the command's status.
#
#     unshare -n tests/slurm_cluster.sh SCRATCH COMMAND...
#
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. SCRATCH receives the cluster's
# state and logs. The empty network namespace keeps the daemons away from other machines and other clusters.
set -euo pipefail

fail() {
    echo "$0: $1" >&2
    exit 2
}

(($# >= 2)) || fail "give a scratch folder and a command."
for program in ip munged mungekey slurmctld slurmd sbatch; do
    command -v "$program" >/dev/null || fail "$program is missing. The top of this script lists the packages."
done
[[ -z $(ip -brief address show up) ]] || fail "the network is up. Start this script with \`unshare -n\`."

mkdir -p "$1"
scratch=$(mktemp -d "$(realpath "$1")/cluster.XXXX")
shift
node=$(hostname --short)
daemons=()

within_a_minute() {
    local deadline=$((SECONDS + 60))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}
node_is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

start() {
    "$@" &>"$scratch/$1.log" &
    daemons+=($!)
}

stop() {
    if scancel --partition=tests; then within_a_minute queue_is_empty || true; fi
    kill "${daemons[@]}" || true
    wait
}

ip link set dev lo up
ip address add 127.0.0.2/8 dev lo # SLURM resolves IPv4 addresses only on a machine with one besides 127.0.0.1

export SLURM_CONF=$scratch/slurm.conf SELDLAB_TEST_CLUSTER=$scratch
cat >"$SLURM_CONF" <<CONF
ClusterName=seldlab
SlurmUser=root
SlurmctldHost=$node(127.0.0.1)
SlurmctldPidFile=$scratch/slurmctld.pid
StateSaveLocation=$scratch/controller
SlurmdPidFile=$scratch/slurmd.pid
SlurmdSpoolDir=$scratch/node

# A requeued job waits until its credential has expired.
AuthInfo=socket=$scratch/munge.socket,cred_expire=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
KillWait=5

# Containers offer no cgroups, and may have fewer cores than the node claims.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=1000
PartitionName=tests Nodes=$node Default=YES
CONF

chmod go+x "$scratch" # munged insists that everyone can reach its socket
mkdir "$scratch/controller" "$scratch/node"
mungekey --create --keyfile="$scratch/munge.key"
trap stop EXIT
# --force: the folders above the scratch folder may be private.
start munged --foreground --force --socket="$scratch/munge.socket" --key-file="$scratch/munge.key" \
    --pid-file="$scratch/munged.pid" --seed-file="$scratch/munge.seed"
within_a_minute test -S "$scratch/munge.socket" || fail "munged did not start. See $scratch/munged.log."
start slurmctld -D
start slurmd -D
within_a_minute node_is_idle || fail "the cluster did not start. See the logs in $scratch."
"$@"
