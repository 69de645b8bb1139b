"""Serves the home's report while `bbq ui` runs, since a browser follows no link from a web page to a file."""

import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from bbq_assets.errors import BBQError


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        from bbq_assets.defs.assets.report import write_report
        from bbq_assets.store.home import REPORT, Home

        # Another site can point its own name at loopback, and the browser would let it read the page.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        if urlsplit(self.path).path != f"/{REPORT}":
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            write_report(home := Home())  # `bbq run` leaves it out of date
            page = home.read(REPORT) or b""
        except BBQError as error:
            return self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, explain=str(error))
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)
        return None

    def log_message(self, *_: object) -> None:
        pass


def serve(url: str) -> None:
    """Serve in the background until this process ends."""
    parts = urlsplit(url)
    server = ThreadingHTTPServer((str(parts.hostname), parts.port or 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
