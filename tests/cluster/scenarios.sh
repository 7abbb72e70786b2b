#!/bin/bash
# Runs in the guest: scenarios.sh NAME... runs those functions, a few at a time. Each has a folder of its name, and
# leaves the files out, err and status there. test_slurm.py reads them.
# shellcheck disable=SC2016,SC2317
export PATH=$PWD/prefix/bin:$PWD/programs:$PATH MODULEPATH=$PWD/prefix/share/modulefiles
program=$PWD/programs/jobs
pause=/tmp/pause-$$ # a pipe that stays empty: starting sleep is costly here
mkfifo "$pause"
export program pause

await() {
    local deadline=$((SECONDS + 600))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || return 1
        read -rt 1 <>"$pause" || :
    done
}
export -f await

# To ask Slurm costs the guest a second of CPU, so the log is asked first.
has_left_queue() { [[ $(</var/log/slurm/jobs.log) == *"WorkDir=$PWD "* && -z $(squeue -h -j "$1") ]]; }

# Submits the script on stdin, runs the arguments while the job is in the queue, and waits for it.
batch() {
    cat >job.sh
    job=$(sbatch --parsable --open-mode=append -o out -e err job.sh) || return
    "${@:-true}"
    await has_left_queue "$job"
}

kill_of() { srun --mem=256M memtrace -o trace.zst "$program" "$1"; }
straw() { srun --mem=256M memtrace "$program" straw; }
workers() { kill_of workers; }
copy_on_write() { kill_of copy-on-write; }
tmpfs() { kill_of tmpfs; }
fragments() { kill_of fragments; }

last_words() {
    batch <<'END'
#!/bin/sh
#SBATCH --mem=256M
srun memtrace -o trace.zst sh -c 'echo "CUDA out of memory. Tried to allocate 2.00 GiB" >&2; exit 1'
END
}

# No task ends until the verdict is out.
ranks() {
    srun -N2 -n4 --mem=256M memtrace -o 'run-%j.%s.zst' bash -c \
        '((SLURM_PROCID == 3)) && "$program" spike; await grep -q "OUT OF MEMORY" err && echo "$SLURM_PROCID saw it"'
}

# Not over TCP, where MPICH 4.0 hangs in MPI_Finalize if one rank is late, with or without memtrace.
mpich() { UCX_TLS=posix,self srun -N2 -n3 --mem=600M --mpi=pmi2 memtrace allreduce-mpich; }

# On one node, as the two share a host and Open MPI's files on it.
open_mpi() {
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo \
        srun -N1 -n3 --mem=600M --mpi=pmix memtrace allreduce-openmpi
}

pty() {
    timeout 200 /usr/bin/python3 -Sc 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))' \
        srun --pty --mem=100M memtrace bash -c '[[ -t 0 && -t 1 ]] && echo "on a" terminal; exit 7'
}

cancel_when_ready() { await test -e ready && scancel "$job"; }

signal_and_cancel() { await test -e ready && scancel -b -s USR1 "$job" && await grep -q USR1 out && scancel "$job"; }

cancelled() {
    batch signal_and_cancel <<'END'
#!/bin/bash
#SBATCH --mem=256M
exec memtrace hold 190
END
}

cancelled_below_shell() {
    batch cancel_when_ready <<'END'
#!/bin/bash
#SBATCH --mem=256M
memtrace hold 20
echo not reached
END
}

time_limit() {
    batch <<'END'
#!/bin/bash
#SBATCH --mem=100M --time=3 --signal=B:USR1@30
exec memtrace hold 20
END
}

ignored_directive() {
    batch <<'END'
#!/bin/bash
#SBATCH --job-name=align
# SBATCH --mem=16GB
##SBATCH --mem=1G
PASSWORD=hunter2
memtrace "$program" fits
END
}

gpu_request() {
    batch <<'END'
#!/bin/bash
#SBATCH --gres=gpu:1 --mem-per-gpu 64
memtrace hold 80 1
END
}

# The spike falls between two of Slurm's polls.
brief_spike() {
    batch <<'END'
#!/bin/bash
#SBATCH --mem=1G
memtrace bash -c '"$program" blip; sleep 15'
sstat -n -P --noconvert -o MaxRSS -j "$SLURM_JOB_ID.batch"
END
}

# Only submits them. Each line of the output is what Slurm has made of one script.
generated_scripts() {
    for script in ../scripts/*; do
        sbatch --hold -Q "$script" 2>/dev/null || :
    done
    scontrol -o show jobs | grep -F "WorkDir=$PWD "
}

huge_pages() {
    for sort in anonymous file sysv; do
        srun --mem=128M memtrace -o "$sort.zst" systems huge_pages "$sort"
    done
}

page_cache() { srun --mem=100M memtrace bash -c 'cat "$0" >/dev/null' "$LARGE_FILE"; }

array() {
    batch <<'END'
#!/bin/bash
#SBATCH --mem=100M --array=1-2
memtrace -o traces/ hold $((SLURM_ARRAY_TASK_ID * 80 - 40)) 1
END
}

auto_module() {
    batch <<'END'
#!/bin/bash
#SBATCH --mem=256M -N2
. /usr/share/lmod/lmod/init/bash
module load memtrace/auto
cd /
echo "$(echo piped | cat)"
srun -N2 bash -c 'await test -s "$SLURM_SUBMIT_DIR/memtrace-$SLURM_JOB_ID.0.$SLURMD_NODENAME.zst"; exec hold 30 3'
srun -N1 "$program" spike
END
}

auto_last_command() {
    batch <<'END'
#!/bin/bash
#SBATCH --mem=256M
. /usr/share/lmod/lmod/init/bash
module load memtrace/auto
"$program" straw
END
}

# The recipe of docs/slurm.md; the same without its export; and a step that names memtrace by its path.
export_none() {
    echo "module use $MODULEPATH" >~/.bash_profile
    local name
    for name in recipe without by_path; do
        mkdir "$name"
        printf '#!/bin/sh\nexec %s 30 1\n' "$(command -v hold)" >"$name/solver"
        chmod +x "$name/solver"
    done
    (cd recipe && batch <../../recipe.sh) &&
        (cd without && grep -v SLURM_EXPORT_ENV ../../recipe.sh | batch) &&
        (cd by_path && batch <<<$'#!/bin/sh\n#SBATCH --export=NONE\n'"srun $(command -v memtrace) -q ./solver")
}

batch_and_step() {
    batch <<'END'
#!/bin/bash
#SBATCH --mem=256M
memtrace hold 100 &
await test -e ready
srun memtrace "$program" fits
kill $!
wait
END
}

throttled() {
    srun --mem=256M with-step-setting memory.high $((64 << 20)) memtrace bash -c '
        hold 100 &
        await grep -qE "^high [0-9]{2}" "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/../memory.events"
        sleep 1
        kill $!'
}

group_kill() {
    for ((run = 0; run < ${REPEATS:-1}; run++)); do
        srun --mem=256M with-step-setting memory.oom.group 1 memtrace "$program" straw
    done
}

oom_kill_step() {
    srun -N2 --mem=256M --oom-kill-step=1 memtrace bash -c '
        ((SLURM_PROCID == 1)) || exec hold 20
        await test -e ready
        "$program" straw
        echo not reached'
}

polling_kill() {
    for ((run = 0; run < ${REPEATS:-1}; run++)); do
        srun --mem=100M memtrace hold 150
    done
}

within_request() { srun --mem=100M memtrace hold 40 1; }
node_kill() { srun -n2 --mem=1800M memtrace hold 500 20; }

# Files that a job is the first to read are charged to it and dropped at its limit, and reading is slow here.
(cd /tmp && memtrace -o warm.zst hold 20 0 && memtrace-report warm.zst) &>/dev/null

for name; do
    while (($(jobs -pr | wc -l) >= ${AT_ONCE:-2})); do wait -n; done
    mkdir "$name"
    (
        cd "$name" || exit
        started=$SECONDS
        "$name" >>out 2>>err
        echo $? >status
        echo "$name: $((SECONDS - started)) s"
    ) &
    # These mostly sleep, and take no turn from the others.
    [[ $name != time_limit && $name != brief_spike ]] || disown
done
wait
for name; do await test -e "$name/status"; done
