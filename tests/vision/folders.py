"""A folder of pictures as people really have one, and a server on loopback."""

import contextlib
import functools
import http.server
import threading

import numpy as np
from PIL import Image

KINDS = {  # a file's name, and the mode that it is saved in
    "a.jpg": "RGB", "B.JPG": "L", "c d.JPEG": "CMYK", "é.png": "RGBA", "f.PNG": "P", "g.png": "LA",
    "deep.png": "I;16", "more/h.bmp": "1", "more/i.webp": "RGB", "j.Tiff": "I;16", "k.pgm": "I;16",
    "really-a-png.jpg": "RGB",
}  # fmt: skip
STRAYS = [
    "README.txt", ".DS_Store", ".ipynb_checkpoints/a.jpg", "__MACOSX/Rings/._a.jpg",
    "Rings/Thumbs.db", "Rings/._a.jpg", "Rings/.ipynb_checkpoints/a-checkpoint.jpg",
    "stripes/labels.csv",
]  # fmt: skip


def pattern(name, seed):
    y, x = np.mgrid[:64, :72] - np.random.default_rng(seed).uniform(20, 44, (2, 1, 1))
    return 0.5 + 0.5 * np.sin((np.hypot(x, y) if name == "Rings" else x + y / 4) / 2)


def make_folder(root, seed=0):
    for name in ("Rings", "stripes"):
        (root / name / "more").mkdir(parents=True)
        for i, (file, mode) in enumerate(KINDS.items()):
            grey = pattern(name, [seed, i])
            image = Image.fromarray((grey * 255).astype(np.uint8)).convert(mode)
            if mode == "I;16":
                image = Image.fromarray((grey * 65535).astype(np.uint16))
                image = image.convert("I") if "pgm" in file else image  # as Pillow 10 wants it
            if mode in ("RGBA", "LA"):
                image.putalpha(128)
            options = {"transparency": bytes(range(256))} if mode == "P" else {}
            image.save(root / name / file, "PNG" if "png" in file else None, **options)
    for stray in STRAYS:
        (root / stray).parent.mkdir(parents=True, exist_ok=True)
        (root / stray).write_bytes(b"\0\5\26\7")
    return root


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(Quiet, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
