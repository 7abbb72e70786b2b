#!/bin/bash
# Runs in the guest, whose slurm.conf names the task prolog and the epilog of docs/administrators.md. test_site.py has put
# that page's scripts into this folder, and reads what the jobs leave in it.
# shellcheck disable=SC2016,SC1091
export MODULEPATH=$PWD/modulefiles PATH=$PWD/programs:$PATH
. /usr/share/lmod/lmod/init/bash
pause=/tmp/pause-$$ # a pipe that stays empty: starting sleep is costly here
mkfifo "$pause"

# Filling memory takes seconds here, so a job that passes half of its limit may rightly get a warning.
roomy=--mem=512M

patience=600
await() {
    local deadline=$((SECONDS + patience))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
        read -rt 1 <>"$pause" || :
    done
}

has_rows() { (($(wc -l <~/log/jobs.csv) > $1)); }

# submit NAME TEXT [OPTION]...
submit() {
    printf '#!/bin/bash\n%s\n' "$2" >"$1.sh"
    sbatch --parsable --mem=256M -J "$1" -o "$1.%a.out" "${@:3}" "$1.sh" >"$1.id"
}

# have_ended COUNT NAMES. To ask Slurm would cost the guest a second of CPU.
have_ended() { (($(grep -cE " Name=($2) " /var/log/slurm/jobs.log) >= $1)); }

week() {
    submit unexported "srun $PWD/programs/jobs fits" --export=NONE "$roomy"
    module load memtrace-site
    submit steps 'srun "$PWD/programs/jobs" spike; srun true'
    submit cancelled 'hold 20'
    await test -e ready
    scancel "$(<cancelled.id)"
    await has_rows 3
    memtrace-report --job "$(<steps.id)" >by-id.txt
    sh weekly
}

more() {
    submit limited 'hold 20' --time=1
    MEMTRACE_KEEP=80% submit dropped 'srun "$PWD/programs/jobs" fits' "$roomy"
    MEMTRACE_KEEP=80% submit kept 'srun true; srun "$PWD/programs/jobs" spike'
    submit requeued '((SLURM_RESTART_COUNT)) || hold 20' -D "$PWD/again" --open-mode=append
    await test -e again/ready
    scontrol requeue "$(<requeued.id)"
    await scontrol update "JobId=$(<requeued.id)" StartTime=now
    await have_ended 5 'limited|dropped|kept|requeued'
}

# Kills of a job's last command, as an array for each way of loading the module. They run one at a time, as Slurm gives a
# job CPUs of its own. Lmod takes many seconds here, so it is asked once for what `module load` evaluates.
kills() {
    patience=$((patience + 60 * $1))
    local options=(--array="1-$1%1" --mem=96M)
    local victim="$PWD/programs/hold 200"
    "$LMOD_CMD" bash load memtrace-site >load.sh
    submit inside ". ./load.sh"$'\n'"$victim" "${options[@]}"
    await have_ended "$1" inside
    . ./load.sh
    submit before "$victim" "${options[@]}"
    await have_ended "$1" before
    submit srun "srun $victim" "${options[@]}"
    await have_ended "$1" srun
}

# Files that a job is the first to read are charged to it and dropped at its limit, and reading is slow here.
(cd /tmp && memtrace -o warm.zst hold 20 0 && memtrace-report warm.zst) &>/dev/null

mkdir again ~/log
for part; do ${part//:/ }; done
cp -r ~/log .
