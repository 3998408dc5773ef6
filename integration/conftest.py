"""JupyterLab on a loopback port, with a copy of the course, and a headless Chromium to drive it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

COURSE = Path(__file__).parents[1] / "notebooks"
PATIENCE = 120  # seconds, for anything that should simply happen
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # cells off the screen are drawn too
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}

expect.set_options(timeout=1000 * PATIENCE)


def pytest_addoption(parser):
    parser.addoption("--screenshots", type=Path, help="a folder for pictures of the pages")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Its address, its token and its folder. None of the user's own Jupyter settings is read or written."""
    home, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex()
    shutil.copytree(COURSE, home / "course")
    for name, values in SETTINGS.items():
        path = home / f"config/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    folders = {f"JUPYTER_{name.upper()}_DIR": str(home / name) for name in ("config", "data", "runtime")}
    environment = os.environ | folders | {"IPYTHONDIR": str(home / "ipython"), "JUPYTER_TOKEN": token}
    environment.pop("MPLBACKEND", None)
    options = ["--no-browser", "--ip=127.0.0.1", "--port=0", "--allow-root", "--expose-app-in-browser"]
    command = [sys.executable, "-m", "jupyterlab", *options, "--LabApp.extension_manager=readonly"]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=home / "course", env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := [text for path in home.glob("runtime/jpserver-*.json") if (text := path.read_text())]):
            assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.2)
        yield json.loads(found[0])["url"], token, home / "course"
    finally:
        process.terminate()
        process.wait(PATIENCE)


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.fail(f"these tests need one of {', '.join(BROWSERS)} on the PATH", pytrace=False)
    with sync_playwright() as playwright:
        yield (chromium := playwright.chromium.launch(executable_path=path, args=OFFLINE))
        chromium.close()


class Lab:
    """One browser tab, with one notebook open at a time."""

    def __init__(self, page, folder, screenshots):
        self.page, self.folder, self.screenshots = page, folder, screenshots
        self.notebook = page.locator(".jp-NotebookPanel")
        self.cells = self.notebook.locator(".jp-CodeCell")

    def command(self, name, **arguments):
        """What a menu item does. It returns once the command has finished."""
        self.page.evaluate("async ([name, all]) => { await jupyterapp.commands.execute(name, all) }", [name, arguments])

    def open(self, name):
        self.command("docmanager:open", path=name)
        self.page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'")

    def new(self, *sources):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / (name := f"{secrets.token_hex(4)}.ipynb"))
        self.open(name)
        return name

    def close(self):
        """Save the notebook, stop its kernel and close it."""
        self.command("docmanager:save")
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        expect(self.notebook).to_have_count(0)

    def start(self, cell):
        cell.locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")

    def run(self, cell):
        cell.locator(".cm-content").click()
        self.command("notebook:run-cell")
        return cell.locator(".jp-OutputArea").first

    def photograph(self, name):
        """The whole notebook, in a window that is tall enough for it."""
        if self.screenshots:
            size = self.page.viewport_size
            height = sum(self.notebook.locator(".jp-Cell").evaluate_all("all => all.map(cell => cell.offsetHeight)"))
            self.page.set_viewport_size({"width": size["width"], "height": height + 250})
            self.page.wait_for_timeout(500)
            self.notebook.locator(".jp-WindowedPanel-outer").evaluate("panel => panel.scrollTo(0, 0)")
            self.notebook.screenshot(path=self.screenshots / f"{name}-{size['width']}.png")
            self.page.set_viewport_size(size)


@pytest.fixture(scope="session")
def tab(server, browser, request):
    url, token, folder = server
    page = browser.new_page()
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(f"{url}lab?token={token}")
    page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
    lab = Lab(page, folder, request.config.getoption("screenshots", None))
    lab.command("application:toggle-left-area")
    return lab


@pytest.fixture
def lab(tab):
    tab.page.set_viewport_size({"width": 800, "height": 900})
    yield tab
    if tab.notebook.count():
        tab.close()
