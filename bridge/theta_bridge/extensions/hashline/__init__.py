"""`read`, `grep` and `edit` that name lines by anchor, in place of Pi's own. docs/hashline.md has the protocol."""

from theta_bridge.pi import Pi


async def setup(pi: Pi) -> None:
    settings = pi.session.settings.get("theta")
    setting = settings.get("hashline") if isinstance(settings, dict) else None
    if setting is not None and not isinstance(setting, bool):
        pi.ui.notify("The setting theta.hashline is ignored. Make it true or false, with no quotes.", "warning")
    if setting is True or pi.session.flags.get("hashline"):
        from .takeover import take_over

        if pi.session.reason == "restart":
            await take_over(pi)
        else:  # Pi sends this after `session_start`, where other extensions may register their tools
            pi.events.on("resources_discover", lambda _event, _cwd: take_over(pi))
