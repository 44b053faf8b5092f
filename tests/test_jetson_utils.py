"""jetson_utils against NumPy and Pillow. It works on the GPU if there is one."""

import copy
import gc
import subprocess
import sys

import numpy as np
import pytest
from jetson_maths import blend, stretch
from PIL import Image

import jetson_utils as utils
from jetson_utils import cudaAllocMapped, cudaFromNumpy, cudaImage, cudaToNumpy

PACKED = [order + depth for order in ("rgb", "rgba", "bgr", "bgra") for depth in ("8", "32f")]


def noise(height=10, width=14, channels=3, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels)).astype(dtype)


def converted(image, format):
    output = cudaAllocMapped(like=image, format=format)
    utils.cudaConvertColor(image, output)
    return output


def fails(match):
    return pytest.raises(Exception, match=match)


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize(
    "names", ["jetson.inference jetson.utils", "Jetson.Inference Jetson.Utils"]
)
def test_earlier_module_names(names):
    inference, utilities = names.split()
    printed = python(
        f"import {inference}, jetson_inference, jetson_utils, os, sys\n"
        f"assert {inference}.detectNet is jetson_inference.detectNet\n"
        f"assert {utilities}.loadImage is jetson_utils.loadImage\n"
        f"assert {inference}.VERSION == {utilities}.VERSION == '1.0.0'\n"
        "assert 'numpy' not in sys.modules and len(os.listdir('/proc/self/task')) == 1\n"
        "assert 'libcuda' not in open('/proc/self/maps').read()"
    )
    assert printed.count("deprecated") == 2


def test_allocation():
    image = cudaAllocMapped(width=7.9, height=4.2, format="rgba32f", timestamp=1_500_000_000)
    assert (image.width, image.height, image.format, image.shape) == (7, 4, "rgba32f", (4, 7, 4))
    assert (len(image), image.size, image.mapped, image.freeOnDelete) == (28, 448, True, True)
    assert image.gpudata == image.ptr and not cudaToNumpy(image).any()
    assert str(image).startswith("<cudaImage object>\n   -- ptr:      0x")
    assert "   -- width:    7\n" in str(image) and str(image).endswith("timestamp: 1.500000")
    assert utils.cudaMallocMapped(like=image).shape == image.shape
    assert cudaImage(3, 2).format == "rgb8"

    memory = cudaAllocMapped(80 / 2)  # scripts of 2019 count on Python 2's division
    assert type(memory) is utils.cudaMemory and memory.stream is memory.event is None
    memory.stream, memory.event = 1, 2
    assert (memory.size, memory.stream, memory.event) == (40, 1, 2)


def test_unmapped_memory_is_reached_by_copying():
    pixels = noise()
    hidden = utils.cudaMalloc(width=14, height=10, format="rgb8")
    assert not hidden.mapped and hidden.__array_interface__ is None
    assert utils.cudaMemcpy(hidden, cudaFromNumpy(pixels, timestamp=5)) is None
    for touch in (cudaToNumpy, lambda image: image[0]):
        with fails("mapped"):
            touch(hidden)
    utils.cudaDrawRect(hidden, (0, 0, 2, 1), (1, 2, 3))
    pixels[0, :2] = 1, 2, 3
    shown = utils.cudaMemcpy(hidden)
    assert np.array_equal(cudaToNumpy(shown), pixels) and shown.timestamp == 5
    with pytest.raises(TypeError, match="420 bytes to 4"):
        utils.cudaMemcpy(cudaAllocMapped(4), shown)


def test_indexing():
    pixels = noise()
    image = cudaFromNumpy(pixels)
    assert image[2, 3] == image[2 * 14 + 3] == tuple(pixels[2, 3])
    assert image[-1, -2, -3] == pixels[-1, -2, 0] and image[-1] == tuple(pixels[-1, -1])
    image[0, 0], image[1], image[0, 2], image[0, 3, 1] = (1, 2, 3), [4, 5, 300], 7, 8.9
    pixels[0, :3], pixels[0, 3, 1] = [(1, 2, 3), (4, 5, 255), (7, 7, 7)], 8
    assert np.array_equal(image, pixels)

    gray = cudaImage(2, 2, "gray32f")
    gray[1, 0] = -0.5
    assert list(gray) == [0, 0, -0.5, 0]
    for key in (140, (10, 0), (0, -15), (0, 0, 3), (0, 0, 0, 0)):
        with pytest.raises(IndexError):
            image[key]
    with pytest.raises(TypeError):
        image[1:3]
    with fails("needs 3 numbers"):
        image[0] = 1, 2


def test_arrays_share_an_images_memory_and_outlive_it():
    image = cudaFromNumpy(noise(300, 300))
    interface = {"shape": (300, 300, 3), "typestr": "<u1", "data": (image.ptr, False), "version": 3}
    assert image.__cuda_array_interface__ == image.__array_interface__ == interface
    views = [cudaToNumpy(image), np.asarray(image), memoryview(image)]
    views[2][0, 0, 0] = 77
    assert image[0, 0, 0] == 77
    del image
    while views:
        gc.collect()
        cudaAllocMapped(270_000)
        assert np.array_equal(np.ravel(views.pop())[1:], noise(300, 300).ravel()[1:])


@pytest.mark.parametrize(
    ("array", "options", "format"),
    [
        (noise()[..., 0], {}, "gray8"),
        (noise(channels=1, dtype=np.int64), {}, "gray32f"),
        (noise()[::-2, ::3], {"isBGR": True}, "bgr8"),
        (np.asfortranarray(noise(channels=4, dtype=">f8")), {}, "rgba32f"),
    ],
)
def test_from_numpy(array, options, format):
    image = cudaFromNumpy(array, **options)
    assert image.format == format and not np.shares_memory(cudaToNumpy(image), array)
    assert np.array_equal(cudaToNumpy(image), np.atleast_3d(array))


def test_bare_memory_as_an_array():
    memory = cudaFromNumpy(np.arange(24.0))
    assert not isinstance(memory, cudaImage)
    assert np.array_equal(cudaToNumpy(memory, 3, 2, 4), np.arange(24).reshape(2, 3, 4))
    with fails("96 bytes cannot hold"):
        cudaToNumpy(memory, 5, 5)


def test_borrowed_memory():
    pixels = noise()
    image = cudaImage(ptr=pixels.ctypes.data, width=14, height=10, format="rgb8")
    assert not image.mapped and not image.freeOnDelete
    assert np.array_equal(converted(image, "bgr8"), pixels[..., ::-1])
    utils.cudaDrawRect(image, (0, 0, 14, 10), (9, 9, 9))
    assert (pixels == 9).all()
    with fails("no 420 bytes"):
        cudaImage(14, 10, ptr=64)


@pytest.mark.parametrize("format", [*PACKED, "gray8", "gray32f"])
def test_packed_formats(format):
    pixels = noise(channels=4)
    there = converted(cudaFromNumpy(pixels, timestamp=9), format)
    assert there.timestamp == 9
    back = cudaToNumpy(converted(there, "rgba8"))
    if "gray" in format:
        luma = pixels[..., :3] @ [[0.299], [0.587], [0.114]]
        assert np.abs(cudaToNumpy(there) - luma).max() < (1.001 if format == "gray8" else 1e-3)
        assert (back[..., :3] == cudaToNumpy(there).astype(np.uint8)).all()
    else:
        order = ["rgba".index(letter) for letter in format.rstrip("832f")]
        assert np.array_equal(there, pixels[..., order])
        assert np.array_equal(back[..., :3], pixels[..., :3])
    assert (back[..., 3] == (pixels[..., 3] if there.channels == 4 else 255)).all()


@pytest.mark.parametrize("format", ["i420", "yv12", "nv12", "yuyv", "yvyu", "uyvy"])
def test_yuv(format):
    pixels = noise(3, 4).repeat(2, 0).repeat(2, 1)
    y, u, v = np.moveaxis(np.asarray(Image.fromarray(pixels).convert("YCbCr"), int), 2, 0)
    if "y" in format[:2] and format != "yv12":
        lumas = iter((y[:, ::2], y[:, 1::2]))
        chromas = {"u": u[:, ::2], "v": v[:, ::2]}
        parts = [np.dstack([next(lumas) if c == "y" else chromas[c] for c in format])]
    else:
        u, v = u[::2, ::2], v[::2, ::2]
        parts = {"i420": [y, u, v], "yv12": [y, v, u], "nv12": [y, np.dstack([u, v])]}[format]
    expected = np.concatenate([part.ravel() for part in parts])

    image = converted(cudaFromNumpy(pixels), format)
    assert cudaToNumpy(image).shape == (1, 1, expected.size)
    assert np.abs(cudaToNumpy(image).ravel() - expected).max() <= 1
    # Half a level of Y and of U, which weighs 1.772 in blue.
    assert np.abs(cudaToNumpy(converted(image, "rgb32f")) - pixels).max() < 1.4


@pytest.mark.parametrize("pattern", ["bggr", "gbrg", "grbg", "rggb"])
def test_bayer(pattern):
    y, x = np.indices((8, 10))
    ramps = np.dstack([4 * x + 2 * y, 100 + 2 * x + 6 * y, 250 - 8 * x - 4 * y])
    colors = np.array(["rgb".index(letter) for letter in pattern])[y % 2 * 2 + x % 2]
    mosaic = cudaImage(10, 8, f"bayer-{pattern}")
    cudaToNumpy(mosaic)[..., 0] = ramps[y, x, colors]
    errors = np.abs(cudaToNumpy(converted(mosaic, "rgb8")) - ramps)
    assert not errors[1:-1, 1:-1].any() and errors.max() <= 12


@pytest.mark.parametrize("filter", ["point", "linear"])
@pytest.mark.parametrize("size", [(5, 7), (14, 10), (300, 23)])
@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (4, np.float32), (1, np.uint8)])
def test_resize(filter, size, channels, dtype):
    pixels = noise(channels=channels, dtype=dtype)
    image = cudaFromNumpy(pixels)
    output = cudaAllocMapped(width=size[0], height=size[1], format=image.format)
    utils.cudaResize(image, output, filter=filter)
    assert np.array_equal(output, stretch(pixels, *size, filter).astype(dtype))


def test_crop():
    pixels = noise()
    image, output = cudaFromNumpy(pixels), cudaImage(6, 4)
    utils.cudaCrop(image, output, (3.9, 2.5, 9.9, 6.5))
    assert np.array_equal(output, pixels[2:6, 3:9])
    utils.cudaCrop(image, output, (3.75, 2, 10.25, 6))
    assert np.array_equal(output, pixels[2:6, 3:9])
    for roi in ((-1, 0, 5, 4), (9, 0, 15, 4), (6, 4, 0, 0), (0, 0, 12, 8), (0, 0, 6)):
        with pytest.raises(ValueError, match="ROI"):
            utils.cudaCrop(image, output, roi)


def test_normalize_honours_both_minima():
    pixels = noise(dtype=np.float32)
    image = cudaFromNumpy(pixels)
    utils.cudaNormalize(image, (55, 255), image, (-1, 1))
    assert np.allclose(image, (pixels - 155) / 100, atol=1e-6)


@pytest.mark.parametrize("channels", [3, 4])
def test_overlay(channels):
    top, under = noise(channels=channels, seed=1), noise(channels=channels)
    output = cudaFromNumpy(under)
    utils.cudaOverlay(cudaFromNumpy(top), output, 9, 4)
    corner = under[4:, 9:]
    corner[..., :3] = blend(corner, top[:6, :5]) if channels == 4 else top[:6, :5]
    corner[..., 3:] = 255
    assert np.array_equal(output, under)


def test_shapes():
    pixels, color = noise(30, 40), (255, 100, 0, 200)
    y, x = np.indices((30, 40))
    along = np.clip(((x - 5) * 50 + (y - 6) * 17) / (50**2 + 17**2), 0, 1)
    near_line = np.hypot(x - 5 - 50 * along, y - 6 - 17 * along) <= 2.5
    for draw, shape, covered in (
        (utils.cudaDrawCircle, [(36, 4), 5, color], np.hypot(x - 36, y - 4) < 5),
        (utils.cudaDrawLine, [(5, 6), (55, 23), color, 2.5], near_line),
        (utils.cudaDrawLine, [(5, 6), (6, 7), color], x < 0),
        (utils.cudaDrawRect, [(-3, 2.9, 10, 8), color], (x < 10) & (y >= 2) & (y < 8)),
    ):
        image, output = cudaFromNumpy(pixels), cudaImage(40, 30)
        expected = np.where(covered[..., None], blend(pixels, color), pixels).astype(np.uint8)
        draw(image, *shape, output=output)
        assert np.array_equal(output, expected) and np.array_equal(image, pixels)
        draw(image, *shape)
        assert np.array_equal(image, expected)


def test_a_rectangles_colours_are_opaque_without_alpha():
    image = cudaImage(20, 20)
    utils.cudaDrawRect(image, (4, 4, 15, 15), (0, 0, 200), line_color=(200, 0, 0))
    blue, red, black = (0, 0, 200), (200, 0, 0), (0, 0, 0)
    assert [image[10, x] for x in range(2, 7)] == [black, red, red, red, blue]


def test_text():
    font = utils.cudaFont(size=20)
    left, top, right, bottom = font.TextExtents("Größe", x=3, y=4)
    assert (left, top, bottom, font.GetSize()) == (3, 4, 24, 20) and 40 < right < 70
    assert (font.Red, font.White, font.Gray40) == ((255, 0, 0, 255), (255,) * 4, (0, 0, 0, 100))
    assert 28 == utils.adaptFontSize(100) < utils.adaptFontSize(1280) < utils.adaptFontSize(4000)

    image = cudaFromNumpy(np.full((40, 90, 3), 255, np.uint8))
    font.OverlayText(image, image.width, image.height, "Größe", 3, 4, font.Red, font.Gray40)
    pixels = cudaToNumpy(image)
    box = pixels[4 : bottom + 10, 3 : right + 10]
    assert (box[..., 2] <= 155).all() and (pixels[..., 2] < 255).sum() == box[..., 2].size
    red = box[..., 1] < 60
    assert red.sum() == red[5:-5, 5:-5].sum() > 50
    font.OverlayText(image, text="W" * 2000, x=-30, y=35)
    assert (pixels[-1] < 100).any()


@pytest.mark.parametrize("extension", ["png", "bmp", "tga"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_lossless_files(tmp_path, extension, channels):
    pixels, path = noise(channels=channels), tmp_path / f"größe.{extension}"
    image = cudaFromNumpy(pixels)
    utils.saveImage(path, image)
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    assert np.array_equal(Image.open(path).convert(mode), pixels.squeeze())
    assert np.array_equal(utils.loadImage(str(path), image.format), pixels)


@pytest.mark.parametrize("extension", ["gif", "ppm", "bmp", "tga", "jpg", "png"])
def test_cut_files_are_refused(tmp_path, extension):
    path = tmp_path / f"photo.{extension}"
    Image.fromarray(noise(40, 40)).save(path)
    assert np.array_equal(utils.loadImage(path), Image.open(path).convert("RGB"))
    path.write_bytes(path.read_bytes()[:-300])
    with fails("photo.* cut or corrupt"):
        utils.loadImage(path)


def test_jpeg_quality(tmp_path):
    image, paths = cudaFromNumpy(noise(40, 40)), [tmp_path / "low.jpg", tmp_path / "high.JPEG"]
    utils.saveImage(paths[0], image, quality=10)
    utils.saveImage(paths[1], image)
    low, high = (np.abs(np.asarray(Image.open(path), int) - image).mean() for path in paths)
    assert high < 5 < 20 < low


def test_files_of_the_2019_interface(tmp_path):
    pixels, path = noise(channels=4), tmp_path / "photo.png"
    utils.saveImageRGBA(path, cudaFromNumpy(pixels.ravel() / 4), 14, 10, 63.75, stream=0)
    image, width, height = utils.loadImageRGBA(path)
    assert (image.format, width, height) == ("rgba32f", 14, 10) and np.array_equal(image, pixels)


def test_streams_and_events():
    first, second = utils.cudaStreamCreate(), utils.cudaStreamCreate(nonblocking=True)
    image, output = cudaFromNumpy(noise()), cudaImage(14, 10, "bgr8")
    start = utils.cudaEventRecord(stream=first)
    utils.cudaConvertColor(image, output, stream=first)
    end = utils.cudaEventCreate()
    assert utils.cudaEventRecord(end, first) == end != start
    utils.cudaStreamWaitEvent(second, end)
    utils.cudaStreamSynchronize(second)
    utils.cudaEventSynchronize(end)
    utils.cudaDeviceSynchronize()
    assert utils.cudaEventQuery(end) and utils.cudaEventElapsedTime(start, end) > 0
    assert np.array_equal(output, noise()[..., ::-1])
    dropped = int(utils.cudaEventRecord())
    with fails("not a live"):
        utils.cudaEventDestroy(dropped)
    for destroy, handle in (
        *((utils.cudaStreamDestroy, stream) for stream in (first, second)),
        *((utils.cudaEventDestroy, event) for event in (start, end)),
    ):
        destroy(handle)
        with fails("not a live"):
            destroy(handle)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("cudaAllocMapped()", "cannot allocate 0"),
        ("cudaAllocMapped(width=4, height=4)", "needs a format"),
        ("cudaImage(4, -1)", "cannot be 4x-1"),
        ("cudaImage(2**32 + 4, 4)", "out of range"),
        ("cudaImage(float('nan'), 4)", "nan is out of range"),
        ("cudaImage(50000, 50000)", "limit"),
        ("cudaImage(4, 4, 'rgb9')", "'rgb9' is not an image format"),
        ("cudaImage(3, 4, 'nv12')", "even size"),
        ("cudaImage(4, 4, ptr='text')", "not a pointer"),
        ("cudaImage(4, 4, 'nv12')[0]", "convert"),
        ("cudaFromNumpy(np.zeros((0, 4)))", "cannot be 4x0"),
        ("cudaFromNumpy(np.array(['a']))", "real numbers"),
        ("cudaToNumpy(np.zeros(3))", "got ndarray"),
        ("cudaConvertColor(rgb, cudaImage(5, 4))", "4x4, but the output is 5x4"),
        ("cudaConvertColor(rgb, cudaImage(4, 4, 'bayer-rggb'))", "cannot write bayer-rggb"),
        ("cudaResize(rgb, cudaImage(4, 4, 'gray8'))", "agree in format"),
        ("cudaResize(rgb, cudaImage(4, 4), 'cubic')", "'cubic'"),
        ("cudaResize(rgb, cudaAllocMapped(48))", "no size"),
        ("cudaResize(rgb, None)", "got NoneType"),
        ("cudaNormalize(rgb, (0, 255), rgb, (0, 1))", "floating-point"),
        ("cudaNormalize(real, (1, 1), real, (0, 1))", "cannot map"),
        ("cudaOverlay(rgb, rgb, 4, 0)", "outside"),
        ("cudaDrawCircle(rgb, (0, 0), -1, (0, 0, 0))", "cannot be -1"),
        ("cudaDrawCircle(rgb, (-2**31, 0), 1, (0, 0, 0))", "too far"),
        ("cudaDrawLine(rgb, (0, 0), (3, 3), (0, 0))", "3 or 4 numbers"),
        ("cudaFont('absent.ttf')", "absent.ttf"),
        ("cudaFont(size=0)", "pixels high"),
        ("cudaFont().OverlayText(cudaAllocMapped(16), 2, 2, 'a')", "16 bytes cannot hold"),
        ("loadImage('absent.png')", "absent.png"),
        ("loadImage('a\\0.png')", "null"),
        ("saveImage('a.webp', rgb)", "must end in"),
        ("saveImage('absent/a.bmp', rgb)", "absent/a.bmp"),
        ("cudaEventQuery(0)", "not a live event"),
        ("copy.copy(rgb)", "cudaMemcpy"),
        ("videoSource('absent.png')", "failed to create videoSource.*absent.png"),
        ("videoSource('a.png', '--loop=1')", "list of strings"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, call, message):
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "copy": copy, "rgb": cudaImage(4, 4), "real": cudaImage(4, 4, "rgb32f")}
    with fails(message):
        eval(call, vars(utils) | names)
    assert not any(tmp_path.iterdir())


def test_log(tmp_path):
    levels = ("Error", "Warning", "Success", "Info", "Verbose", "Debug")
    printed = python(
        "from jetson_utils import Log\n"
        "print(Log.GetLevel(), Log.GetFilename())\n"
        "Log.SetLevel('success')\n"
        f"for level in {levels}: getattr(Log, level)(level + ' 100%s')\n"
        "Log.SetFilename('log.txt')\n"
        "Log.Error('aside')",
        cwd=tmp_path,
    )
    assert printed.startswith("verbose stdout\n") and "aside" not in printed
    assert [level for level in levels if f"{level} 100%s" in printed] == list(levels[:3])
    assert "aside" in (tmp_path / "log.txt").read_text()
    assert "--log-level" in utils.Log.Usage() == utils.logUsage()


def test_a_forked_child_has_mapped_images_but_not_the_gpus_own(gpu):
    printed = python(
        "import os, jetson_utils as utils\n"
        "mapped = utils.cudaImage(4, 4)\n"
        "mapped[0] = 7\n"
        "hidden = utils.cudaMalloc(like=mapped)\n"
        "if os.fork() == 0:\n"
        "    print(utils.cudaMemcpy(mapped)[0])\n"
        "    try: utils.cudaResize(mapped, hidden)\n"
        "    except Exception as problem: print(problem)\n"
        "else: assert os.wait()[1] == 0"
    )
    assert "(7, 7, 7)" in printed and "parent process" in printed


@pytest.mark.parametrize("side", [8, 1024])
def test_a_forked_child_keeps_an_image_that_its_parent_reuses(side):
    printed = python(
        "import os, jetson_utils as utils\n"
        f"image, (wait, go) = utils.cudaImage({side}, {side}), os.pipe()\n"
        "image[0] = image[-1] = 7\n"
        "if os.fork() == 0:\n"
        "    os.read(wait, 1)\n"
        "    print(image[0], image[-1])\n"
        "else:\n"
        "    del image\n"
        f"    later = utils.cudaImage({side}, {side})\n"
        "    os.write(go, b'.')\n"
        "    assert os.wait()[1] == 0"
    )
    assert "(7, 7, 7) (7, 7, 7)" in printed


def test_pytorch_shares_memory_both_ways(gpu):
    torch = pytest.importorskip("torch")
    pixels = noise()
    tensor = torch.from_numpy(pixels).cuda()
    image = cudaImage(ptr=tensor.data_ptr(), width=14, height=10, format="rgb8")
    for output in (utils.cudaMalloc(like=image), cudaAllocMapped(like=image)):
        shared = torch.as_tensor(output, device="cuda")
        assert shared.data_ptr() == output.ptr
        stream = torch.cuda.Stream()
        with torch.cuda.stream(stream):
            tensor += 1
        utils.cudaResize(image, output, "linear", stream=stream.cuda_stream)
        pixels += 1
        assert np.array_equal(shared.cpu(), stretch(pixels, 14, 10).astype(np.uint8))
    with fails("not mapped"):
        cudaImage(14, 10, ptr=tensor.data_ptr(), mapped=True)
