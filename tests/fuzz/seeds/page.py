"""A request for each route, with the headers that the guard reads."""

import sys
from pathlib import Path

REQUESTS = [
    *[f"GET /{path}" for path in ("", "page.js", "status", "metrics", "events", "nothing")],
    "GET /picture.jpg?stream=0&width=5",
    "GET /video.mjpeg?stream=0&width=20&token=sesame",
    "GET /pictures?after=0&streams=101&width=10",
    "HEAD /events",
    "PUT /threshold?value=1/2",
]
HEADERS = [
    "Host: localhost:80\r\nAuthorization: Bearer sesame",
    "Host: [::1]:80\r\nOrigin: http://[::1]:80\r\nContent-Length: 0",
    "Host: 127.0.0.1\r\nSec-Fetch-Site: same-origin\r\nConnection: close",
]


def main(folder: Path) -> None:
    for i, request in enumerate(REQUESTS):
        for j, headers in enumerate(HEADERS):
            for has_token in (0, 1):
                text = f"{has_token}{request} HTTP/1.1\r\n{headers}\r\n\r\n"
                (folder / f"{i}-{j}-{has_token}").write_bytes(text.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
