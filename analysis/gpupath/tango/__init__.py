"""A TANGO device as the camera's control channel, and its client. See docs/camera.md."""

DEVICE_NAME = "gpupath/camera/1"


def url_of(address: str, port: int) -> str:
    return f"tango://{address}:{port}/{DEVICE_NAME}#dbase=no"
