"""`gazestream demo`: the service on a simulated viewer."""

import os
from contextlib import closing
from typing import Annotated

import typer

from gazestream.commands.children import Child
from gazestream.commands.console import operator_log
from gazestream.commands.options import start_lsl
from gazestream_service.commands.serve import Port

app = typer.Typer()


@app.command("demo")
def demo(
    port: Port = 8765,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the dashboard.")] = False,
) -> None:
    """See it work with no tracker: a simulated viewer, live on the dashboard."""
    scope, name = start_lsl(lab=False), f"Demo {os.getpid()}"
    import threading
    import webbrowser

    from gazestream_service.options import StationOptions, WebOptions
    from gazestream_service.server import run

    def open_dashboard(url: str) -> None:
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with operator_log(), closing(Child("The simulated viewer", ["simulate", "demo", name])) as viewer:
        viewer.start()
        run(WebOptions(port=port), StationOptions(), [name], scope, open_dashboard)
