import numpy as np
import pytest
from PIL import Image, ImageOps

from bench.cases import SAMPLE_IMAGE_PATH
from tests.python.small_models import DIGITS, make_identity_model

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GRAY = PIXELS[..., 0]
DYNAMIC_SIZE_MODEL = make_identity_model("float[1,H,W,3]")


def test_demo_model_classifies_digit(run_cli):
    completed = run_cli("run", DIGITS / "digits.onnx", "-i", DIGITS / "seven.png", "--labels", DIGITS / "labels.txt")
    index, score, label = completed.stdout.splitlines()[0].split()
    assert (index, label) == ("7", "seven")
    assert float(score) > 0.9
    assert "64x64 grayscale, resized to 8x8, pixels 0-255" in completed.stderr


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("float[1,3,6,8]", PIXELS.transpose(2, 0, 1)[None]),
        ("float[N,3,H,W]", PIXELS.transpose(2, 0, 1)[None]),
        ("float[N,C,H,W]", PIXELS.transpose(2, 0, 1)[None]),
        ("float16[3,6,8]", PIXELS.transpose(2, 0, 1)),
        ("float[N,H,W,3]", PIXELS[None]),
        ("uint8[6,8,3]", PIXELS),
        ("int8[1,6,8,3]", PIXELS[None] - 128.0),
        ("uint8[1,6,8,4]", np.dstack([PIXELS, np.full((6, 8), 255)])[None]),
    ],
)
def test_color_image_layouts(run_and_load_outputs, tmp_path, declared, expected):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    np.testing.assert_array_equal(run_and_load_outputs(make_identity_model(declared), "-i", "x.png")["y"], expected)


@pytest.mark.parametrize("shape", ["1,1,6,6", "1,6,6,1", "1,6,6", "N,6,6", "6,6", "1,36", "N,36"])
def test_grayscale_image_layouts(run_and_load_outputs, tmp_path, shape):
    image = Image.fromarray(PIXELS[:, :6])
    image.save(tmp_path / "x.png")
    expected = np.reshape(image.convert("L"), [int(dim) for dim in shape.replace("N", "1").split(",")])
    np.testing.assert_allclose(
        run_and_load_outputs(make_identity_model(f"float[{shape}]"), "-i", "x.png")["y"], expected, atol=0.51
    )


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *((mode, "x.PNG") for mode in ("1", "L", "LA", "P", "RGBA")),
        *((mode, "x.bmp") for mode in ("L", "P", "RGB", "RGBA")),
    ],
)
def test_reads_png_and_bmp_modes(run_and_load_outputs, tmp_path, mode, name):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / name)
    np.testing.assert_array_equal(run_and_load_outputs(DYNAMIC_SIZE_MODEL, "-i", name)["y"][0], image.convert("RGB"))


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_png_color_key_transparency(run_and_load_outputs, tmp_path, mode):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / "x.png", transparency=image.getpixel((0, 0)))
    rgba = np.array(Image.open(tmp_path / "x.png").convert("RGBA"))
    np.testing.assert_array_equal(
        run_and_load_outputs(DYNAMIC_SIZE_MODEL, "-i", "x.png")["y"][0], np.where(rgba[..., 3:], rgba[..., :3], 255)
    )


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_reads_grayscale_and_cmyk_jpeg(run_and_load_outputs, tmp_path, mode):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / "x.JPG")
    expected = Image.open(tmp_path / "x.JPG").convert("RGB")
    np.testing.assert_allclose(run_and_load_outputs(DYNAMIC_SIZE_MODEL, "-i", "x.JPG")["y"][0], expected, atol=3)


@pytest.mark.parametrize(
    ("declared", "options", "shape"),
    [("N,3,12,W", "", (1, 3, 12, 16)), ("1,H,4,3", "", (1, 3, 4, 3)), ("N,3,H,W", "--shape 1,3,5,7", (1, 3, 5, 7))],
)
def test_free_dimension_uses_aspect_ratio_or_shape_option(run_and_load_outputs, tmp_path, declared, options, shape):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    assert (
        run_and_load_outputs(make_identity_model(f"float[{declared}]"), "-i", "x.png", *options.split())["y"].shape
        == shape
    )


def test_16_bit_samples_preserve_precision(run_and_load_outputs, tmp_path):
    pixels_16_bit = GRAY.astype(np.uint16) * 250 + 7
    Image.fromarray(pixels_16_bit).save(tmp_path / "x.png")
    np.testing.assert_allclose(
        run_and_load_outputs(make_identity_model("float[6,8]"), "-i", "x.png")["y"], pixels_16_bit / 257, rtol=1e-6
    )


def test_alpha_is_composited_on_white(run_and_load_outputs, tmp_path):
    Image.fromarray(np.uint8([[[10, 20, 30, 255], [10, 20, 30, 0], [0, 0, 0, 51]]])).save(tmp_path / "x.png")
    np.testing.assert_allclose(
        run_and_load_outputs(DYNAMIC_SIZE_MODEL, "-i", "x.png")["y"], [[[[10, 20, 30], [255] * 3, [204] * 3]]]
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_applies_jpeg_exif_orientation(run_and_load_outputs, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / "x.jpg", exif=exif, subsampling=0, progressive=orientation > 4)
    oriented = ImageOps.exif_transpose(Image.open(tmp_path / "x.jpg"))
    # JPEG decoders may round differently.
    np.testing.assert_allclose(run_and_load_outputs(DYNAMIC_SIZE_MODEL, "-i", "x.jpg")["y"][0], oriented, atol=3)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("orientation", range(10))
def test_applies_png_exif_orientation_with_resize(run_and_load_outputs, tmp_path, orientation, byte_order):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({0x010F: "maker", 0x0112: orientation})
    Image.fromarray(GRAY).save(tmp_path / "x.png", exif=exif)
    oriented = ImageOps.exif_transpose(Image.open(tmp_path / "x.png")).convert("F")
    expected = oriented.resize((5, 11), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(
        run_and_load_outputs(make_identity_model("float[11,5]"), "-i", "x.png")["y"], expected, atol=1e-3
    )


def test_corrupt_exif_does_not_prevent_decoding(run_cli, write_model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    valid = exif.tobytes()
    truncated = [valid[:end] for end in range(1, len(valid))]
    flipped = [valid[:i] + b"\xff" + valid[i + 1 :] for i in range(len(valid))]
    (tmp_path / "photos").mkdir()
    for i, corrupt in enumerate(truncated + flipped):
        Image.fromarray(PIXELS).save(tmp_path / f"photos/{i}.jpg", exif=corrupt)
    assert run_cli("run", write_model(DYNAMIC_SIZE_MODEL), "-i", "photos").stdout.count("\n") == len(
        truncated + flipped
    )


@pytest.mark.parametrize(("mode", "channels"), [("LA", 3), ("RGBA", 1), ("LA", 4), ("RGBA", 4)])
def test_alpha_is_composited_before_resize(run_and_load_outputs, tmp_path, mode, channels):
    image = Image.fromarray(np.dstack([PIXELS, GRAY[::-1]])).convert(mode)
    image.save(tmp_path / "x.png")
    expected = image.convert("RGBA")
    if channels < 4:
        expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), expected)
        expected = expected.convert("RGB" if channels == 3 else "L")
    planes = [plane.convert("F").resize((5, 7), Image.Resampling.BILINEAR) for plane in expected.split()]
    # Pillow rounds to integers after each step but the last.
    np.testing.assert_allclose(
        run_and_load_outputs(make_identity_model(f"float[{channels},7,5]"), "-i", "x.png")["y"], planes, atol=1
    )


@pytest.mark.parametrize(("width", "height"), [(37, 53), (200, 90), (5, 300)])
def test_resize_matches_pillow(run_and_load_outputs, tmp_path, width, height):
    image = Image.open(SAMPLE_IMAGE_PATH).convert("L").reduce(4)
    image.save(tmp_path / "x.png")
    expected = image.convert("F").resize((width, height), Image.Resampling.BILINEAR)
    resized = run_and_load_outputs(make_identity_model(f"float[1,1,{height},{width}]"), "-i", "x.png")["y"]
    np.testing.assert_allclose(resized[0, 0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--mean 10,20,30 --std 2,4,8", (PIXELS - [10, 20, 30]) / [2, 4, 8]),
        ("--mean -10 20 30", PIXELS - [-10, 20, 30]),
        ("--std 255", PIXELS / 255),
        ("--bgr --mean 1,2,3", PIXELS[..., ::-1] - [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("name", ["x.png", "x.npy"])
def test_normalizes_pixels(run_and_load_outputs, tmp_path, name, options, expected):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    np.save(tmp_path / "x.npy", PIXELS)
    np.testing.assert_allclose(
        run_and_load_outputs(DYNAMIC_SIZE_MODEL, "-i", name, *options.split())["y"][0], expected, rtol=1e-6
    )
