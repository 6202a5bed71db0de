"""What a command can do in a real sandbox. Each test runs with the system's namespaces, and as if it had none."""

import os
import shlex
import socket
import subprocess
import sys

import anyio
import psutil
import pytest

from harness.waiting import eventually
from theta_bridge.sandbox import Sandbox, SandboxError, derive, landlock, processes

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="tests Landlock")]
PYTHON = shlex.quote(sys.executable)
WITHOUT_NAMESPACES = """
import runpy, supervisor.linux
supervisor.linux.has_namespaces = lambda: False
runpy.run_module("supervisor", run_name="__main__")
"""


def can_unshare():
    flags = "-m" if os.geteuid() == 0 else "-Urm"
    return subprocess.run(["unshare", flags, "true"], capture_output=True).returncode == 0


@pytest.fixture(params=["namespaces", "Landlock alone"])
def has_namespaces(request, monkeypatch):
    if request.param == "namespaces":
        if not can_unshare():
            pytest.skip("this system allows no namespaces")
        return True

    def start(argv, **options):
        return subprocess.Popen([argv[0], "-c", WITHOUT_NAMESPACES], **options)

    monkeypatch.setattr(processes, "Popen", start)
    monkeypatch.setattr(processes, "_session", None)
    return False


async def test_it_writes_its_tree_and_its_temporary_folder_alone(world, has_namespaces):
    mine = shlex.quote(str(world.checkout / "app.py"))
    attempts = [
        f"echo lost > {mine}",
        f"rm {mine}",
        f"mv {mine} .",
        f"{PYTHON} -c 'import os, sys; os.truncate(sys.argv[1], 0)' {mine}",
        f"ln -s {mine} soft && echo lost > soft",
        f"ln {mine} hard",
        "touch ../2/new",
        "touch ~/new",
        "mkdir ~/my*/.git/refs",
        'touch "$TMPDIR/../theta-stray"',
        "mknod disk b 7 0",
        "mount -o remount,rw /",
        f"chmod 777 {mine}",
        f"chmod 777 /dev/fd/3 3< {mine}",
        "chmod 777 soft",
        f"chown $UID {mine}",
        f"touch -d yesterday {mine}",
        f"{PYTHON} -c 'import os; os.fchmod(0, 0o777)' < {mine}",
        f"{PYTHON} -c 'import os; os.utime(0)' < {mine}",
        f'{PYTHON} -c \'import os; os.setxattr(0, "user.a", b"")\' < {mine}',
    ]
    async with world.sandbox() as box:
        assert [line for line in attempts if "done" in await world.shell(box, f"{line} && echo done")] == []
        work = 'mkdir a b && echo 1 > a/f && mv a/f b/ && cp b/f "$(mktemp)" && chmod +x b/f && cat b/f > /dev/null'
        assert await world.shell(box, f"{work} && cat <(cat b/f) ~/my*/app.py") == "1\nmine"
        pools = "import multiprocessing, os; multiprocessing.Lock(); os.openpty()"
        assert await world.shell(box, f"{PYTHON} -c '{pools}'") == ""
        await world.shell(box, 'mkdir -p "$TMPDIR/a/b" && chmod 0 "$TMPDIR/a"')
    assert (world.checkout / "app.py").read_text() == "mine\n"
    assert not box.temp.exists()


async def test_modes_owners_and_times_change_in_its_tree(world, has_namespaces):
    work = """
        mkdir a && cd a && touch f && ln -s ~ link && chmod 750 f && chown -h $UID f link && touch -h -d @5 link
        touch -d @7.5 f && cp -a f link .. && tar cf t f && mkdir b && tar xpf t -C b && chmod 700 /dev/fd/3 3< f
        git init -q && stat -c '%a %.1Y' f ../f ../link b/f; touch -c none; chmod 700 "" 2> /dev/null || echo none
    """
    async with world.sandbox() as box:
        assert await world.shell(box, work) == "700 7.5\n750 7.5\n777 5.0\n750 7.0\nnone"


async def test_credentials_are_hidden_and_settings_are_not(world, has_namespaces, monkeypatch):
    secret = [".aws/credentials", ".config/gcloud/a.db", ".netrc", "dotfiles/key", "cluster.yaml", "my project/.env"]
    world.write(dict.fromkeys(secret, "madeUpKey"))
    (world.home / ".ssh/id_rsa").symlink_to(world.home / "dotfiles/key")
    settings = {
        ".npmrc": "registry=http://localhost:1/\n//localhost:1/:_authToken=madeUpKey\n",
        ".gitconfig": '[user]\nname = Me\n[url "https://me:madeUpKey@localhost/"]\ninsteadOf = x:\n',
        ".bashrc": "export OPENAI_API_KEY=madeUpKey\n",
        ".bash_aliases": "export OPENAI_API_KEY=madeUpKey\n",
        ".config/pnpm/rc": "//localhost:1/:_authToken=madeUpKey\n",
        "my project/.npmrc": "//localhost:1/:_authToken=madeUpKey\n",
        ".m2/settings.xml": "<server><password>madeUpKey</password></server>",
        ".config/tool/settings": "open\n",
        ".pi/agent/models.json": '{"apiKey": "$CORP_LLM"}',
    }
    world.write(settings)
    variables = dict.fromkeys(["ANTHROPIC_API_KEY", "GH_TOKEN", "PGPASSWORD", "CORP_LLM"], "madeUpKey")
    variables |= {"ODD": f"sk-ant-madeUpKey{'a1' * 12}", "DATABASE_URL": "postgres://me:madeUpKey@localhost/db"}
    for name, value in (variables | {"KUBECONFIG": str(world.home / "cluster.yaml")}).items():
        monkeypatch.setenv(name, value)
    holder = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    with holder:
        async with world.sandbox() as box:
            look = f'grep -rs madeUpKey ~ "$TMPDIR"; env; cat /proc/{holder.pid}/environ /proc/$PPID/environ'
            assert "madeUpKey" not in await world.shell(box, look)
            shown = 'git config user.name; cat "$NPM_CONFIG_USERCONFIG" ~/.config/tool/settings; echo $DATABASE_URL'
            assert await world.shell(box, shown) == "Me\nregistry=http://localhost:1/\nopen\npostgres://localhost/db"
            assert ("registry" in await world.shell(box, "cat ~/.npmrc")) == has_namespaces  # as Yarn 1 reads it
    async with world.sandbox({"read": ["~/.aws"], "env": ["GH_*"], "write": ["~/out", "~/log.txt"]}) as box:
        line = "cat ~/.aws/credentials > ~/out/a; echo $GH_TOKEN$PGPASSWORD > ~/log.txt; cat ~/out/a ~/log.txt"
        assert await world.shell(box, line) == "madeUpKeymadeUpKey"


async def test_the_network_can_be_switched_off(world, has_namespaces):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        connect = f'{PYTHON} -c "import socket; socket.create_connection({tcp.getsockname()})" && echo reached'
        send = f"echo sent > /dev/udp/127.0.0.1/{udp.getsockname()[1]}"
        serve = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
        async with world.sandbox({"network": False}) as box:
            assert "reached" not in (await world.shell(box, f"{send}; {connect}")).split()
            assert (await world.shell(box, f'{PYTHON} -c "{serve}"') == "") == has_namespaces
        with pytest.raises(BlockingIOError):
            udp.recv(9)
        async with world.sandbox() as box:
            assert await world.shell(box, f'{PYTHON} -c "{serve}"; {connect}') == "reached"


async def test_a_service_outside_is_out_of_reach(world, has_namespaces, monkeypatch):
    if not has_namespaces and landlock.version() < 9:
        pytest.skip("this Landlock has no rule for sockets")
    monkeypatch.chdir(world.home)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(world.home / "agent"))
    line = f"cd; {PYTHON} -c 'from socket import *; socket(AF_UNIX).connect(\"agent\"); print(6 * 7)'"
    with socket.create_server("agent", family=socket.AF_UNIX):
        async with world.sandbox() as box, world.sandbox({"write": ["~/agent"]}) as allowed:
            assert "Error" in await world.shell(box, line)
            assert await world.shell(allowed, line) == "42"


async def test_its_processes_reach_one_another_and_end_with_it(world, has_namespaces):
    async with world.sandbox() as box, world.sandbox() as neighbour:
        server = await world.shell(box, "sleep 600 & echo $!")
        daemon = psutil.Process(int(await world.shell(box, "(setsid env -i sleep 600 & echo $!)")))
        if landlock.version() >= 6:
            assert "not permitted" in await world.shell(neighbour, f"kill {server}")
        assert await world.shell(box, f"kill {server} $PPID && echo ended") == "ended"
        assert daemon.is_running()
    assert not daemon.is_running()
    with pytest.raises(SandboxError, match="has ended"):
        await world.shell(box, "true")


async def test_it_goes_on_after_its_supervisor_is_killed(world):
    async with world.sandbox() as box:
        starter = psutil.Process(int(await world.shell(box, 'echo kept > "$TMPDIR/a"; echo $PPID')))
        starter.kill()
        eventually(lambda: not starter.is_running())
        assert await world.shell(box, 'cat "$TMPDIR/a"; touch ~/new 2> /dev/null || echo no') == "kept\nno"


async def test_long_requests_arrive_whole_while_other_commands_exit(world, monkeypatch):
    for number in range(6):
        monkeypatch.setenv(f"LONG_{number}", "a " * 50_000)
    outputs = []

    async def run():
        outputs.append(await world.shell(box, "echo ${#LONG_5}"))

    async with world.sandbox() as box, anyio.create_task_group() as tasks:
        for _ in range(10):
            tasks.start_soon(run)
    assert outputs == ["100000"] * 10


async def test_a_callee_gains_nothing_that_is_closed_within_what_it_was_given(world):
    caller = derive(None, [{"write": ["~"], "read": ["~"]}], world.checkout, None)
    callee = derive(caller, [{"write": ["~/.ssh"], "read": ["~/.ssh"]}], world.checkout, None)
    async with Sandbox(callee, world.agent_dir) as box:
        assert "madeUpKey" not in await world.shell(box, "cat ~/.ssh/*; touch ~/.ssh/new")
    assert not (world.home / ".ssh/new").exists()


async def test_a_system_with_no_sandbox_refuses_commands_and_says_how_to_lift_that(world, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    async with world.sandbox() as box, world.sandbox(False) as waived:
        assert box.refusal(["read", "write"]) is None
        assert box.refusal(["read", "bash"]).endswith("sandbox: false")
        with pytest.raises(SandboxError, match="sandbox: false"):
            await world.shell(box, "true")
        assert (waived.refusal(["bash"]), await world.shell(waived, "cat ~/.ssh/*")) == (None, "madeUpKey")


def test_all_ends_when_the_process_that_asked_is_killed(world):
    script = """
import anyio, os, pathlib, sys
from theta_bridge.sandbox import Policy, Sandbox, spawn

async def main():
    box = Sandbox(Policy(pathlib.Path.cwd()), pathlib.Path.home() / ".pi/agent")
    print(box.temp, flush=True)
    for start in (spawn, box.spawn):
        await start(["sh", "-c", "setsid sleep 600 & echo $!"], pathlib.Path.cwd(), os.environ, (0, 1, 2))
    await anyio.sleep_forever()

anyio.run(main)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=world.tree, stdout=subprocess.PIPE, text=True) as parent:
        temp = parent.stdout.readline().strip()
        daemons = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.kill()
    eventually(lambda: not any(daemon.is_running() for daemon in daemons) and not os.path.exists(temp))
