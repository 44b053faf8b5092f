"""A URI of each scheme and form. The target opens none of them."""

import sys
from pathlib import Path

URIS = [
    *["photos/*.jpg", "out/%04d.png", "clip.MP4", "file://a.mkv", "all.jsonl", "7", "display"],
    *["/dev/video0", "v4l2:///dev/video1", "csi://0", "display://0", "test://", "test://ball"],
    "rtsp://me:p%40ss@127.0.0.1:554/a?user=me&password=x&b=1",
    "rtsps://me:p@w/ x@[::1]:322/a",
    *["rtp://@:5000", "rtp://127.0.0.1:5000", "rtmp://localhost/a", "rtpmp2ts://localhost:1"],
    *["http://:8080", "https://[::]:1/", "webrtc://@:8554/name"],
]


def main(folder: Path) -> None:
    for i, uri in enumerate(URIS):
        (folder / str(i)).write_text(uri)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
