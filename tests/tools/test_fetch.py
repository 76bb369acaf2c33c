import asyncio
import gzip
import json
import random
import socket
import ssl
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest

from pi_core import Script, call
from pi_core.ai.messages import text_of
from pi_core.safety.approval import Answer
from pi_core.tools.web.fetch import Fetch, paginate
from pi_core.tools.web.html import html_to_markdown
from pi_core.tools.web.search import WebSearch
from tests.support.llm import FakeLLM
from tests.support.sessions import results, until

SECRET = "sk-live-4f9a/8b7c+6d5e4f3a2b1c0d9e"


class Site(ThreadingHTTPServer):
    """It serves `pages` by path, or by whole URL when it is used as the proxy."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.url, self.pages, self.asked = f"http://127.0.0.1:{self.server_port}", {}, []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass


class Pages(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        pass

    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.last_headers = self.headers
        if self.path == "/stall":
            return self.server.closing.wait(30)
        status, headers, body = self.server.pages.get(self.path) or page("No such page", status=404)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(body)


def page(body, kind="text/plain", status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"content-type": kind, **headers}, body.encode() if isinstance(body, str) else body


def redirect(location):
    return page("", status=302, location=location, set_cookie="a=b")


def pdf(content):
    stream = zlib.compress(content)
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(stream), stream),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R/Size 6>>\nstartxref\n1\n%%EOF\n"


@pytest.fixture
def site(monkeypatch):
    with Site() as server:
        monkeypatch.setenv("all_proxy", server.url)
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def fetch(start):
    async def run(*calls, ask=None, **options):
        steps = [call("fetch", **(each if isinstance(each, dict) else {"url": each})) for each in calls]
        session = start(Script(*steps, "ok"), **{"permissions": "auto", **options})
        session.guard.ask = ask
        await session.prompt("go")
        return [text_of(result.content) for result in results(session)]

    return run


async def test_a_page_becomes_markdown_without_the_site_around_it(site, fetch):
    html = """<meta charset=latin-1><title>Café</title><nav>MENU</nav><script>CODE</script><main>
    <h2>Use</h2><p>See <a href="../b?x=1">snake_case</a> <img alt=plot src="data:image/png;base64,AAAA">
    <pre>a &lt; b</pre></main><footer>LEGAL</footer>"""
    site.pages = {"/old": redirect("/docs/a"), "/docs/a": page(html.encode("latin-1"), "text/html")}
    [text] = await fetch({"url": f"{site.url}/old#top", "prompt": "sum it up"})
    assert text.startswith("# Café\n\n## Use") and f"[snake_case]({site.url}/b?x=1)" in text
    assert "```\na < b\n```" in text and text.endswith(f"[Redirected to {site.url}/docs/a]")
    assert not any(word in text for word in ("MENU", "CODE", "LEGAL", "AAAA"))
    assert "cookie" not in site.last_headers and site.last_headers["host"] == site.url[7:]


@pytest.mark.parametrize(
    ("served", "said"),
    [
        (page(pdf(b"BT /F 9 Tf (Hello) Tj ET"), "application/octet-stream"), "## PDF page 1\n\nHello"),
        (page(pdf(b" " * 11_000_000), "application/pdf"), "The PDF cannot be read"),
        (page(b"%PDF-1.4 torn", "application/pdf"), "The PDF cannot be read"),
        (page(gzip.compress(b"a" * 21_000_000, 1), content_encoding="gzip"), "larger than 20 MB"),
        (page(gzip.compress(b"<b>"), "application/json", content_encoding="gzip"), "<b>"),
        (page(b"x", content_encoding="gzip, gzip"), "compressed more than once"),
        (page(b"not gzip", content_encoding="gzip"), "Cannot fetch"),
        (page(b"\x89PNG\0", "image/png"), "is not text (image/png"),
        (page("é", "text/plain; charset=zlib"), "é"),
        (page("<div>" * 1200 + "deep", "text/html"), "deep"),
        (page("<script>app()</script>", "text/html"), "JavaScript"),
        (page("slow down", status=429), "HTTP 429.\nslow down"),
        (redirect("/a"), "after 10 redirects"),
        (redirect("file:///a.txt"), "is no web address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_each_kind_of_answer_is_read_or_explained(site, fetch, served, said, capfd):
    site.pages["/a"] = served
    assert said in (await fetch(f"{site.url}/a"))[0]
    assert capfd.readouterr().err == ""


async def test_later_pages_continue_the_text_without_another_download(site, fetch):
    site.pages["/a"] = page("".join(f"line {n}\n" for n in range(3000)))
    first, second, third = await fetch(*({"url": f"{site.url}/a", "page": n} for n in (1, 2, 3)))
    assert first.endswith("[Page 1 of 2. Use page=2 for more.]") and "The last is page 2" in third
    assert (first + second).count("line") == 3000 and site.asked == ["/a"]


def test_pages_fit_and_lose_nothing():
    rng = random.Random(1)
    for _ in range(300):
        text = "".join(rng.choices(["a", "漢", "😀", " ", "\n"], [9, 9, 9, 1, 1], k=rng.randrange(200)))
        size = rng.randrange(8, 60)
        pages = paginate(text, size)
        assert "".join(pages) == text and all(len(each.encode()) <= size for each in pages)


async def test_each_new_host_of_a_redirect_is_asked_about_once(site, fetch):
    site.pages = {
        "http://a.invalid/": redirect("/2"),
        "http://a.invalid/2": redirect("http://b.invalid/"),
        "http://b.invalid/": redirect("http://c.invalid/"),
    }
    questions = []

    async def ask(approval):
        questions.append(approval.command)
        return Answer("no" if "c.invalid" in approval.title else "once")

    [text] = await fetch("http://a.invalid/", ask=ask)
    assert questions == ["http://a.invalid/", "http://b.invalid/", "http://c.invalid/"]
    assert "The user refused" in text and site.asked == list(site.pages)


@pytest.mark.parametrize(
    ("mode", "rules", "reached"),
    [
        ("plan", {"network": True}, 2),
        ("plan", {}, 0),
        ("plan", {"allow": ["fetch(a.invalid)"]}, 1),
        ("auto", {"network": False, "allow": ["fetch"]}, 0),
        ("full", {"network": False}, 0),
        ("auto", {}, 0),
        ("auto", {"allow": ["fetch(a.invalid)"]}, 1),
        ("full", {"deny": ["fetch(b.invalid)"]}, 1),
        ("auto", {"allow": ["fetch(*.invalid)"]}, 2),
    ],
)
async def test_the_host_rules_bind_every_hop(site, fetch, settings, mode, rules, reached):
    settings(permissions=rules)
    site.pages = {"http://a.invalid/": redirect("http://B.invalid./")}
    await fetch("http://a.invalid/", permissions=mode)
    assert len(site.asked) == reached


async def test_a_name_for_a_link_local_address_is_refused(site, fetch, monkeypatch):
    """Loopback stands in for that range, so that a fault here could reach only our own site."""
    monkeypatch.setattr("pi_core.system.routes.is_link_local", lambda host: host == "127.0.0.1")
    [text] = await fetch(f"http://docs.localhost:{site.server_port}/")
    assert "link-local" in text and not site.asked


async def test_a_name_is_looked_up_once_and_each_of_its_addresses_is_tried(site, fetch, monkeypatch):
    site.pages["/"] = page("here")
    lookups = []

    def look_up(host, port, *args, **kwargs):
        lookups.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port)) for ip in ("127.0.0.2", "127.0.0.1")]

    monkeypatch.setenv("no_proxy", "a.invalid")
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with socket.socket() as refusing:
        try:
            refusing.bind(("127.0.0.2", site.server_port))
        except OSError:
            pytest.skip("this system has one loopback address")
        assert await fetch(f"http://a.invalid:{site.server_port}/", permissions="full") == ["here"]
    assert lookups == ["a.invalid"] and site.last_headers["host"].startswith("a.invalid:")


async def test_a_certificate_must_be_trusted_and_for_the_name_in_the_url(fetch, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    names = "subjectAltName=DNS:docs.localhost"
    subprocess.run([*command.split(), "-addext", names], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with FakeLLM(tls=tls, pages={"/": [1]}) as server:
        right, wrong = (f"https://{name}.localhost:{server.server_port}" for name in ("docs", "other"))
        assert "SSL_CERT_FILE" in (await fetch(right))[0]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        trusted, misnamed = await fetch(right, wrong)
    assert trusted == "[1]" and "Cannot fetch" in misnamed


async def test_secrets_neither_leave_in_a_url_nor_arrive_across_two_pages(site, fetch, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    site.pages["/long"] = page("x" * 19_990 + SECRET + "y" * 99)
    encoded = "".join(f"%{ord(letter):02x}" for letter in SECRET)
    leaks = [f"{site.url}/?k={form}" for form in (SECRET, encoded, "[masked:SHOP_TOKEN]")]
    *refusals, password, first, second = await fetch(
        *leaks, "http://me:pw@localhost.invalid/", *({"url": f"{site.url}/long", "page": n} for n in (1, 2))
    )
    assert all("carry a secret" in text for text in refusals) and "password" in password
    assert site.asked == ["/long"] and SECRET[:8] not in first and SECRET[-8:] not in second


async def test_a_silent_site_meets_the_time_limit_or_an_abort(site, fetch, start, monkeypatch):
    session = start(Script(call("fetch", url=f"{site.url}/stall")))
    running = asyncio.create_task(session.prompt("go"))
    await until(lambda: site.asked)
    session.abort()
    assert (await running).status == "aborted"
    monkeypatch.setattr("pi_core.tools.web.download.DOWNLOAD_SECONDS", 0.1)
    assert "did not arrive" in (await fetch(f"{site.url}/stall"))[0]


def test_the_web_tools_add_little_to_every_request():
    assert len(json.dumps(msgspec.to_builtins([Fetch().spec, WebSearch().spec]))) < 650


NUMBERED = "<table><tr><td class=linenos><pre>1\n2</pre><td class=code><pre>if a:\n    b</pre></table>"
MARKUP = {
    "language on the code": ("<pre><code class='hljs language-c++'>a</code></pre>", "```c++\na\n```"),
    "language above it": ("<div class=highlight-python><div><pre>a</pre></div></div>", "```python\na\n```"),
    "language as data": ("<pre data-language=ts>a</pre>", "```ts\na\n```"),
    "no language": ("<div class='highlight-default notranslate'><pre>a</pre></div>", "```\na\n```"),
    "a fence inside": ("<pre>```py\nx\n```</pre>", "````\n```py\nx\n```\n````"),
    "lines as elements": ("<pre>a<br><div>b</div><div>  c<br></div></pre>", "```\na\nb\n  c\n```"),
    "numbers in a table": (NUMBERED, "```\nif a:\n    b\n```"),
    "numbers in the lines": ("<pre><span class=linenos>1</span>a</pre>", "```\na\n```"),
    "open items": ("<ul><li>a<ul><li>b<li>c</ul><li>d</ul>", "- a\n  - b\n  - c\n- d"),
    "open cells": (
        "<table><tr><th>a<th>b<tr><td>x|y<td>2</table>",
        "| a | b |\n| --- | --- |\n| x\\|y | 2 |",
    ),
    "open paragraphs": ("<p><b>a</b>" * 600, "\n\n".join(["**a**"] * 600)),
    "a power": ("2<sup>32</sup> 2<sup>n - 1</sup>", "2^32 2^(n - 1)"),
    "a hidden main": ("<main hidden>Loading</main><main>Real</main>", "Real"),
    "a bogus section": ("<![foo]>text", "text"),
    "a bogus number": ("<ol start=²><li>text</ol>", "text"),
    "a refresh": (
        "<meta http-equiv=Refresh content='0;URL=../b'>",
        "[The page sends browsers on to http://site.example/b]",
    ),
}


@pytest.mark.parametrize(("html", "markdown"), MARKUP.values(), ids=MARKUP)
def test_markup_keeps_its_meaning(html, markdown):
    assert html_to_markdown(html, "http://site.example/a/", lambda: None) == markdown


async def test_a_local_address_needs_no_scheme_and_latin_1_is_read_as_browsers_do(fetch, site):
    site.pages["/a"] = page(b"\x93a\x94", "text/plain; charset=iso-8859-1")
    assert "“a”" in str(await fetch(f"127.0.0.1:{site.server_port}/a"))
