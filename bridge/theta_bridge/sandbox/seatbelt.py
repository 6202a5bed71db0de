"""A sandbox's rules as a profile for Seatbelt, on macOS. In a profile, the last rule that matches decides."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .rules import Rules

PROGRAM = "/usr/bin/sandbox-exec"
_DEVICES = '(regex #"^/dev/(null|zero|u?random|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper|autofs_nowait)$")'
# Through these, a process reads the keychain or has another started outside its sandbox.
_SERVICES = ("com.apple.coreservices.appleevents", "com.apple.coreservices.launchservicesd", "com.apple.secd")


def prefix_of(rules: Rules) -> list[str]:
    """The words to put before a command. Paths go in as parameters, so none is ever read as a part of the profile."""
    numbers = {path: number for number, path in enumerate({**rules.read, **rules.write})}

    def table(operation: str, verdicts: dict[str, bool]) -> list[str]:
        return [
            f'({"allow" if verdicts[path] else "deny"} {operation} (subpath (param "P{numbers[path]}")))'
            for path in sorted(verdicts, key=len)
        ]

    profile = [
        "(version 1)",
        "(allow default)",
        *table("file-read-data", rules.read),
        *table("file-write*", rules.write),
        f"(allow file-read-data file-write* {_DEVICES})",
        "(deny appleevent-send lsopen job-creation)",
        *(f'(deny mach-lookup (global-name "{name}"))' for name in _SERVICES),
        "(deny network-outbound)",
        f'(allow network-outbound (remote ip "{"*" if rules.network else "localhost"}:*"))',
        *(['(allow network-outbound (literal "/private/var/run/mDNSResponder"))'] if rules.network else []),
        *table("network-outbound", {path: True for path, may_write in rules.write.items() if may_write}),
    ]
    parameters = [word for path, number in numbers.items() for word in ("-D", f"P{number}={path}")]
    return [PROGRAM, "-p", "\n".join(profile), *parameters, "--"]
