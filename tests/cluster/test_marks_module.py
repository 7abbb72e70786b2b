"""`module load memtrace` lets Python import the marks."""

from support.paths import PREFIX, need_lmod
from support.runs import run


def test_the_module_puts_its_folder_last_and_takes_it_out_again(tmp_path):
    script = f""". '{need_lmod()}'; module use '{PREFIX}/share/modulefiles'; module load memtrace; echo "$PYTHONPATH"
        /usr/bin/python3 -c 'from memtrace import mark; mark("a")' && module unload memtrace; echo "$PYTHONPATH" """
    result = run("bash", "--norc", "-c", script, env={"HOME": tmp_path, "PYTHONPATH": "/own"}, cwd=tmp_path)
    assert result.stdout.split() == [f"/own:{PREFIX.resolve()}/share/memtrace/python", "/own"]
