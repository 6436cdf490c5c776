#!/usr/bin/python3
"""Checks the reports in the programs that read them: Chromium, cmark, docutils, reprotest and GNU parallel."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import docutils.core
import docutils.nodes
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

MARKUP = "<em>a</em> *b* `c` [d](e) f_ |g| :h:`i` http://j.invalid k@l.invalid &amp; \\"


def write_package(path: Path, word: str, time: int) -> None:
    members = {MARKUP: f"```\n{MARKUP} {word}\n", "long": "".join(f"{word} {n}\n" for n in range(900)), "z": word}
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(text), time
            archive.addfile(member, io.BytesIO(text.encode()))


def output(*command: str | Path, status: int = 0, stdin: str = "") -> str:
    run = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert run.returncode == status, f"{command}: status {run.returncode}\n{run.stdout}{run.stderr}"
    return run.stdout


def browser(has_scripts: bool) -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1280,900"):
        options.add_argument(flag)
    if not has_scripts:
        options.add_experimental_option("prefs", {"profile.managed_default_content_settings.javascript": 2})
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


def check_html(whydiff: Path) -> None:
    output(whydiff, "--html", "page.html", "--html-dir", "pages", "a.tar", "b.tar", status=1)
    with browser(has_scripts=True) as page:

        def visible(selector: str) -> list[str]:
            script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
            return page.execute_script(f"{script}.map(e => e.textContent)", selector)

        def press(*keys: str) -> None:
            page.switch_to.active_element.send_keys(*keys)

        page.get(Path("page.html").resolve().as_uri())
        assert MARKUP in visible("main summary b") and not page.find_elements(By.TAG_NAME, "em")
        assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
        press("c", "j", Keys.ENTER)
        assert "new" in visible("td ins"), "a cause's link opens its place"
        press("/", "new 333", Keys.ENTER)
        assert visible("output") == ["1 of 1"] and "old 333" in visible(".hit")[0]
        press(Keys.ESCAPE, "c")
        page.find_element(By.CSS_SELECTOR, "button.timestamp").click()
        assert len(visible("article")) == 1 and visible("main summary b") == ["a.tar", "b.tar", "file list"]
        paper = page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")
        press("t")
        assert page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color") != paper
        assert not page.get_log("browser")
    with browser(has_scripts=False) as page:
        page.get(Path("pages/index.html").resolve().as_uri())
        assert not page.find_element(By.TAG_NAME, "nav").is_displayed()
        page.find_element(By.LINK_TEXT, "The whole diff").click()
        assert "new 899" in page.find_element(By.TAG_NAME, "table").get_attribute("textContent")


def check_markup(whydiff: Path) -> None:
    markdown = output(whydiff, "--markdown", "-", "a.tar", "b.tar", status=1)
    tree = ElementTree.fromstring(output("cmark", "--to", "xml", stdin=markdown))
    tags = {element.tag.split("}")[1] for element in tree.iter()}
    assert tags == {"document", "heading", "paragraph", "text", "list", "item", "code_block"}, tags
    assert f"In {MARKUP}" in "".join(tree.itertext())

    restructured = output(whydiff, "--restructured-text", "-", "a.tar", "b.tar", status=1)
    document = docutils.core.publish_doctree(restructured, settings_overrides={"halt_level": 2})
    assert not list(document.findall(lambda node: isinstance(node, docutils.nodes.Inline)))
    assert f"In {MARKUP}" in document.astext()


def check_reprotest(whydiff: Path) -> None:
    for folder in ("bin", "source"):
        Path(folder).mkdir()
    Path("bin/diffoscope").symlink_to(whydiff)
    os.environ["PATH"] = f"{Path('bin').resolve()}:{os.environ['PATH']}"
    reprotest = ("reprotest", "--vary=-all,+build_path,+umask", "--build-command")
    output(*reprotest, "echo same > out", "source", "out")
    assert "build-path" in output(*reprotest, "echo $PWD/main.c > out", "source", "out", status=1)


def check_archive(whydiff: Path) -> None:
    pairs = "first\ta.tar\tb.tar\nsecond\tb.tar\ta.tar\nthird\ta.tar\ta.tar\n"
    Path("reports").mkdir()
    job = f"{whydiff} --jobs 1 --timeout 600 --json reports/{{1}}.json {{2}} {{3}}; [ $? -le 1 ]"
    output("parallel", "--colsep", r"\t", job, stdin=pairs)
    ranking = json.loads(output(whydiff, "summarize", "--json", "-", "reports"))
    assert (ranking["reports"], ranking["same"], ranking["kinds"][0]["reports"]) == (3, 1, 2)

    # The login ":" is this machine, without ssh.
    Path("spread").mkdir()
    flags = "--sshlogin : --transferfile {2} --transferfile {3} --cleanup --results spread/{1}.out".split()
    job = f"{whydiff} --jobs 1 --timeout 600 --json - {{2}} {{3}}; [ $? -le 1 ]"
    output("parallel", "--colsep", r"\t", *flags, job, stdin=pairs)
    spread = json.loads(output(whydiff, "summarize", "--json", "-", *Path("spread").glob("*.out")))
    assert (spread["reports"], spread["same"], spread["kinds"][0]["reports"]) == (3, 1, 2)


def main() -> None:
    whydiff = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_package(Path("a.tar"), "old", 1)
        write_package(Path("b.tar"), "new", 2)
        for check in (check_archive, check_markup, check_reprotest, check_html):
            check(whydiff)
            print(f"{check.__name__}: passed")


if __name__ == "__main__":
    main()
