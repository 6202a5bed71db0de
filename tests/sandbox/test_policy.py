"""How a call's policy follows from its caller's, and what file tools may open under it."""

from dataclasses import replace

import pytest

from theta_bridge.sandbox import Policy, Sandbox, SandboxError, derive, seatbelt


def test_a_tree_is_confined_unless_the_program_waives_that(world):
    tree = world.access()
    assert derive(None, [], world.checkout, None) is None
    assert derive(None, [], world.tree / "src", tree) == Policy(world.tree, tree=tree)
    assert derive(None, [True], world.checkout, None) == Policy(world.checkout)
    waived = derive(None, [False], world.checkout, None)
    assert derive(waived, [], world.tree, tree).is_waived
    assert not derive(waived, [True], world.tree, tree).is_waived
    for limit in ({"is_required": True}, {"may_widen": False}):
        assert derive(None, [False], world.tree, tree, **limit) == Policy(world.tree, tree=tree)


def test_a_callee_only_narrows(world):
    home, tree = world.home, world.access()
    asked = {"write": ["../out"], "read": ["~/.aws"], "env": ["GH_*"], "tools": ["mcp__a__*"], "network": False}
    given = derive(None, [asked], world.tree, tree, base=world.checkout)
    assert given == Policy(world.tree, (home / "out",), (home / ".aws",), ("GH_*",), ("mcp__a__*",), False, tree=tree)
    everything = {"write": ["/"], "read": ["/"], "env": ["*"], "tools": ["*"], "network": True}
    for setting in (False, True):
        assert derive(given, [setting], world.tree, tree) == given
    assert derive(given, [everything], world.tree, tree) == replace(given, write=(world.tree, home / "out"))
    less = derive(given, [{"write": ["~/out/a", "~/b"], "env": ["GH_TOKEN", "KEY"], "tools": []}], world.tree, tree)
    assert less == replace(given, write=(home / "out/a",), env=("GH_TOKEN",), tools=())
    assert derive(None, [given.as_setting()], world.tree, tree) == given


def test_a_callee_does_not_get_out_through_its_folder(world):
    given = derive(None, [], world.tree, world.access())
    (world.tree / "link").symlink_to(world.checkout)
    places = [(world.checkout, None), (world.tree / "link", None), (world.other, world.access(world.other))]
    for folder, tree in places:
        for asked in ([], [True], [{"write": ["."]}]):
            assert derive(given, asked, folder, tree).writable == (world.tree,)


def test_the_trees_of_a_confined_theta_inherit_its_setting(world):
    main = derive(None, [{"env": ["KEY"], "network": False}], world.checkout, None)
    assert derive(main, [], world.tree, world.access()) == replace(main, folder=world.tree, tree=world.access())


def test_a_program_that_the_model_wrote_gets_the_default_or_less(world):
    asked = {"write": ["~"], "read": ["~/.ssh"], "env": ["*"], "tools": ["*"], "network": False}
    policy = derive(None, [asked], world.tree, world.access(), may_widen=False)
    assert (set(policy.writable), policy.read, policy.env, policy.tools) == ({world.tree}, (), (), ())
    assert not policy.network


@pytest.mark.anyio
async def test_a_file_tool_is_held_through_links_and_told_where_to_work(world):
    (world.tree / "out").symlink_to(world.checkout)
    (world.tree / "dangling").symlink_to(world.home / "new")
    (world.tree / "key").symlink_to(world.home / ".ssh/id_ed25519")
    async with world.sandbox() as box:
        for name in ("out/app.py", "out/new/a", "dangling", "../2/a", "../10/a"):
            with pytest.raises(SandboxError, match=f"only in {world.tree} and {box.temp}"):
                box.open(world.tree / name, "wb")
        with pytest.raises(SandboxError, match=f"Your own copy of that path is {world.tree}/app.py"):
            box.open(world.checkout / "app.py", "r+b")
        for name in ("key", "../../../auth.json", "/proc/self/environ", "/dev/stdin"):
            with pytest.raises(SandboxError, match="cannot be read"):
                box.open(world.tree / name, "rb")
        with box.open(world.tree / "a/b/c", "wb") as made, box.open(world.tree / "out/app.py", "rb") as mine:
            made.write(mine.read())
    assert (world.tree / "a/b/c").read_text() == "mine\n"


@pytest.mark.anyio
async def test_what_would_run_unconfined_later_is_closed_in_a_plain_folder(world):
    async with Sandbox(Policy(world.checkout), world.agent_dir) as box:
        for name in (".git/hooks/pre-commit", ".git/config", ".pi/extensions/a.ts"):
            with pytest.raises(SandboxError):
                box.open(world.checkout / name, "wb")
        box.open(world.checkout / "app.py", "wb").close()


@pytest.mark.anyio
async def test_a_seatbelt_profile_opens_the_tree_after_it_closes_the_folder_around_it(world):
    async with world.sandbox({"network": False}) as box:
        _, _, profile, *words = seatbelt.prefix_of(box.rules)
    names = {path: name for name, _, path in (word.partition("=") for word in words[1::2])}
    closing = profile.index(f'(deny file-read-data (subpath (param "{names[str(world.agent_dir)]}")))')
    assert closing < profile.index(f'(allow file-read-data (subpath (param "{names[str(world.tree)]}")))')
    assert str(world.home) not in profile
    assert '"*:*"' not in profile
