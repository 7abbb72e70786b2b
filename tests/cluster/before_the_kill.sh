#!/bin/bash
# Runs in the guest: before_the_kill.sh NAME... runs those functions, each in a folder of its name.
# test_before_the_kill.py reads what they leave.
# shellcheck disable=SC2016,SC2317
export PATH=$PWD/prefix/bin:$PWD/programs:$PATH MODULEPATH=$PWD/prefix/share/modulefiles
pause=/tmp/pause-$$ # a pipe that stays empty: starting sleep is costly here
mkfifo "$pause"

await() {
    local deadline=$((SECONDS + 400))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
        read -rt 1 <>"$pause" || :
    done
}

submit() { job=$(sbatch --parsable -o out -e err job.sh); }
has_ended() { grep -qE "JobId=$job .*JobState=(COMPLETED|FAILED|OUT_OF_MEMORY|CANCELLED)" /var/log/slurm/jobs.log; }

# job.sh and train.py are those of docs/signal.md. Slurm holds a requeued job back for two minutes.
requeue() {
    cp ../job.sh ../train.py .
    submit
    await grep -q saved out
    await scontrol update "JobId=$job" StartTime=now
    await has_ended
    scontrol show job "$job" >state
}

tasks() { srun -N1 -n3 --mem=256M memtrace --signal USR1@50% sh -c 'exec checkpoints "task$SLURM_PROCID" 55 100'; }

auto() {
    cat >job.sh <<'END'
#!/bin/bash
#SBATCH --mem=256M -N1 -n2
. /usr/share/lmod/lmod/init/bash
module load memtrace/auto
export MEMTRACE_SIGNAL=USR1@50%
srun sh -c 'exec checkpoints "task$SLURM_PROCID" 80 100' | cat
checkpoints script 160 50 | cat
echo end
END
    submit
    await has_ended
}

attach() {
    cat >job.sh <<'END'
#!/bin/bash
#SBATCH --mem=200M -N1 -n1
srun sh -c 'echo $$ >pid; exec checkpoints job 500 300'
END
    submit
    await test -s pid
    srun --overlap --jobid "$job" -N1 -n1 timeout -s INT 15 memtrace --attach "$(<pid)" -o first.zst 2>first.err
    srun --overlap --jobid "$job" -N1 -n1 memtrace --attach "$(<pid)" -o second.zst 2>second.err
    await has_ended
}

for name; do
    mkdir "$name"
    (cd "$name" && "$name" >>out 2>>err)
done
exit 0
