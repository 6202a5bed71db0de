"""`read`, `grep` and `edit` that name lines by anchor, in place of Pi's own. docs/hashline.md has the protocol."""

from ...pi import Pi


async def setup(pi: Pi) -> None:
    settings = pi.session.settings.get("theta")
    setting = settings.get("hashline") if isinstance(settings, dict) else None
    if setting is not None and not isinstance(setting, bool):
        pi.ui.notify("The setting theta.hashline is ignored. Make it true or false, with no quotes.", "warning")
    if setting is True or pi.session.flags.get("hashline"):
        from .declarations import add_tools

        await add_tools(pi)
