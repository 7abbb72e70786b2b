"""One worker by each of multiprocessing's methods."""

import multiprocessing

from truth import hold, peak


def by_fork(pipe):
    hold("fork")
    wait(pipe)


def by_spawn(pipe):
    hold("spawn")
    wait(pipe)


def by_forkserver(pipe):
    hold("forkserver")
    wait(pipe)


def wait(pipe):
    pipe.send("ready")
    pipe.recv()


if __name__ == "__main__":
    workers = []
    for method in "fork", "spawn", "forkserver":
        context = multiprocessing.get_context(method)
        ours, theirs = context.Pipe()
        worker = context.Process(target=globals()["by_" + method], args=(theirs,))
        worker.start()
        ours.recv()
        workers.append((worker, ours))
    peak()
    for worker, ours in workers:
        ours.send("done")
        worker.join()
