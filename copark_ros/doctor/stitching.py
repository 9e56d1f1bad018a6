"""`copark birdseye`: four saved pictures as one view from above. Seams that line up show a good calibration."""

from pathlib import Path

import cv2

from copark_ros.core.files import InputError
from copark_ros.core.parameter_file import load_settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.sensing.birdseye import SEAMS, Birdseye
from copark_ros.sensing.pictures import read_picture
from copark_ros.sensing.rig import image_fault

LEAST_MATCH = 0.6


def stitch_files(params: Path, files: list[Path], out: Path) -> list[str]:
    """Returns a line about each seam."""
    settings, images = load_settings(params), []
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg") or out.resolve() in map(Path.resolve, files):
        raise InputError(f"{out}: give --out a .png or .jpg name that is not one of the images")
    for index, (camera, file) in enumerate(zip(settings.cameras.cameras, files, strict=True)):
        if camera.lens is None:
            raise InputError(f"{params}: cameras.{CAMERAS[index]}: files bring no CameraInfo; give it a calibration")
        image = read_picture(file)
        if fault := image_fault(index, camera.lens, image.shape[1], image.shape[0]):
            raise InputError(f"{file}: {fault}")
        images.append(image)
    picture, seams = Birdseye(settings.vehicle, settings.cameras).stitch(images)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(cv2.imencode(out.suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes())
    unmeasured = "no match; lay something flat and patterned off that corner, or correct the two cameras' poses"
    return [
        f"{CAMERAS[a]}-{CAMERAS[b]} seam: "
        + (f"{seam.offset_m:.2f} m apart (correlation {seam.match:.2f})" if seam.match >= LEAST_MATCH else unmeasured)
        for (a, b), seam in zip(SEAMS, seams, strict=True)
    ]
