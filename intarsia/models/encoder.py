"""Runs an ONNX image encoder."""

from pathlib import Path

import cv2
import numpy as np

from intarsia.common.arrays import Floats, Picture
from intarsia.models.model import Preprocessing
from intarsia.models.sessions import open_session
from intarsia.records.vectors import unit
from intarsia.scene.silhouette import figure_framed, flattened, has_plain_ground, silhouette

_POOLED_OUTPUTS = ("image_embeds", "pooler_output")
# Raising it shows a figure on a plain ground larger. Marks and products differ in small details.
_FIGURE_ZOOM = 1.4
# Raising it lets the mean of the patches count for more beside the class token.
_PATCH_SHARE = 0.6
_MOST_STRETCH = 4


class OnnxEncoder:
    """One picture at a time: a CPU gains nothing from a batch, and a quantised model would mix its pictures' ranges."""

    def __init__(self, file: Path, preprocessing: Preprocessing) -> None:
        self._session = open_session(file)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type != "tensor(float)":
            raise ValueError("it must have one input, of float32 and shaped (batch, 3, height, width)")
        self._input = inputs[0].name
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = next((name for name in _POOLED_OUTPUTS if name in outputs), outputs[0])
        _, _, height, width = (size if isinstance(size, int) else 0 for size in inputs[0].shape)
        self._preprocessing = preprocessing._replace(
            height=height or preprocessing.height, width=width or preprocessing.width
        )

    def embed(self, picture: Picture, zoom: float = 0) -> Floats:
        is_figure = bool(self._preprocessing.patch) and not zoom and has_plain_ground(picture)
        pixels = model_input(picture, self._preprocessing, _FIGURE_ZOOM if is_figure else zoom or 1)
        output = np.nan_to_num(self._session.run([self._output], {self._input: pixels[None]})[0], posinf=0, neginf=0)
        if is_figure:  # The ground's patches say nothing.
            grid = [side // self._preprocessing.patch for side in pixels.shape[:0:-1]]
            cover = cv2.resize(silhouette(picture).astype(np.float32), grid, interpolation=cv2.INTER_AREA)
            output = unit(output[:, 0]) + unit(cover.ravel() @ output[:, 1:])
        return np.asarray(_pooled(output)[0])


def model_input(picture: Picture, preprocessing: Preprocessing, zoom: float = 1) -> Floats:
    """(3, height, width): the whole picture or figure, never a centre crop."""
    height, width, rescale, mean, std, patch, frames_figures = preprocessing
    if frames_figures and has_plain_ground(picture):
        picture = figure_framed(picture)
    if patch:
        stretch = np.clip(picture.shape[1] / picture.shape[0], 1 / _MOST_STRETCH, _MOST_STRETCH) ** 0.5
        height, width = (patch * round(zoom * side / patch) for side in (height / stretch, width * stretch))
    rgb = flattened(picture)
    shrinks = rgb.shape[0] * rgb.shape[1] > height * width
    fitted = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    planes = np.ascontiguousarray(fitted.transpose(2, 0, 1), np.float32) * rescale
    centre, spread = (np.array(each, np.float32).reshape(-1, 1, 1) for each in (mean, std))
    return np.asarray((planes - centre) / spread, np.float32)


def _pooled(output: Floats) -> Floats:
    """(batch, width), from vectors, from tokens with the class token first, or from feature maps."""
    if output.ndim == 3 and output.shape[1] > 1:
        return unit(output[:, 0]) + _PATCH_SHARE * unit(output[:, 1:].mean(axis=1))
    return output.mean(axis=(2, 3)) if output.ndim == 4 else output.reshape(len(output), -1)
