"""Which of the tools the model is given, and when."""

import json

from harness.model import call
from harness.waiting import eventually
from loops.driver import own_pi, plant, stored_loop

STARTERS = {"LoopCreate", "MonitorCreate"}
MANAGERS = {"LoopList", "LoopUpdate", "LoopDelete", "MonitorList", "MonitorUpdate", "MonitorStop"}


def ours(request):
    return request.tools.keys() & (STARTERS | MANAGERS)


def offered(agent):
    name = agent.order()
    request = eventually(lambda: next((each for each in agent.model.requests if each.prompt == name), None))
    agent.settle()
    return ours(request)


def test_the_other_tools_come_with_the_first_loop_and_stay(agent):
    assert offered(agent) == STARTERS
    assert len(json.dumps([agent.model.requests[0].tools[name] for name in STARTERS])) < 1000
    agent.call("LoopCreate", trigger="45m", prompt="look")
    assert ours(agent.model.requests[-1]) == STARTERS | MANAGERS  # within the same run
    agent.pi.prompt("/back")
    assert offered(agent) == STARTERS | MANAGERS
    agent.call("LoopDelete", id="1")
    assert offered(agent) == STARTERS | MANAGERS

    for names in ({"LoopCreate", "LoopList"}, {"read"}):  # as another extension may choose
        agent.pi.prompt(f"/only {','.join(names)}")
        agent.pi.prompt("/loop 45m look again")
        assert offered(agent) == names - {"read"}


def test_a_stored_loop_brings_the_tools_but_none_that_is_excluded(project):
    plant(project, stored_loop(1, {"type": "cron", "schedule": "0 0 1 1 *"}))
    project.configure(defaultTools=["-MonitorStop"])
    agent = own_pi(project, "--exclude-tools", "LoopDelete")
    assert offered(agent) == (STARTERS | MANAGERS) - {"LoopDelete", "MonitorStop"}


def test_a_theta_has_the_tools_that_it_lists_before_there_is_a_loop(host):
    host.project.flow("main", "@`saw ${loops({})?}`?", tools="LoopList as loops")
    host.model.on("^saw No loops", call("loops"), "done")
    pi = host.open().pi
    pi.prompt("/main")
    pi.wait_for_notification("theta /main finished")
    assert host.model.requests[1].tool_results[0].startswith("No loops")
