"""`reciprocity explore`"""

from typing import Any

import click

from . import common


@click.command("explore")
@click.option("--game", metavar="GAME", help="Open with this game.  [default: dilemma]")
@click.option(
    "--rule", "rules", metavar="RULE", multiple=True, help="Open with this rule; repeatable."
)
@click.option(
    "--fit", "fits", type=common.existing_folder, multiple=True, help="Offer a saved fit's people."
)
@click.option("--network", type=common.existing_file, help="Offer the network in this file.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="To open with.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="0: any free one.",
)
@click.option("--browser/--no-browser", default=True, help="Open the page in your browser.")
@common.allow_code
def command(port: int, browser: bool, **options: Any) -> None:
    """Play a population in your browser. It is served to this computer only."""
    import webbrowser
    from contextlib import suppress
    from importlib.util import find_spec
    from threading import Thread

    if not all(map(find_spec, ("solara", "solara_assets", "altair"))):
        from ..runtime.errors import InputError

        raise InputError("The explorer is an extra: in the checkout, pip install '.[explore]'")

    from ..reports.explorer.model import try_out
    from ..reports.explorer.opening import opening_setup
    from ..reports.explorer.server import serve

    setup = opening_setup(**options)
    try_out(setup)

    def announce(address: str) -> None:
        click.echo(f"The explorer is at {address} (Ctrl+C stops it).")
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(setup, port, announce)
