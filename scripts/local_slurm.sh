#!/usr/bin/env bash
# Run a command beside a throwaway one-node SLURM, which listens on this machine alone.
# Needs root, and Debian's slurm-wlm and munge:
#
#     sudo scripts/local_slurm.sh .venv/bin/pytest -m slurm
set -euo pipefail

state=$(mktemp -d)
chmod 755 "$state"
mkdir "$state/controller" "$state/node"
daemons=()
stop() {
    scancel --me 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$state"
}
trap stop EXIT

export SLURM_CONF=$state/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge.socket,cred_expire=10
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=bf_interval=2,sched_interval=2
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=local NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=low Nodes=local Default=YES PriorityTier=1 MaxTime=INFINITE
PartitionName=urgent Nodes=local PriorityTier=2 MaxTime=INFINITE
CONF

mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" 2> "$state/munge.log" &
daemons+=($!)
sleep 1
slurmctld -D 2> "$state/slurmctld.log" &
daemons+=($!)
slurmd -D -N local 2> "$state/slurmd.log" &
daemons+=($!)

for _ in $(seq 30); do
    [ "$(sinfo --noheader --partition low --format %T 2>/dev/null)" = idle ] && break
    sleep 1
done
if [ "$(sinfo --noheader --partition low --format %T)" != idle ]; then
    echo "SLURM did not start:" >&2
    tail "$state"/*.log >&2
    exit 1
fi
"$@"
