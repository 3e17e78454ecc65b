"""SigLIP 2 base, which knows products, brands and words."""

import unicodedata
from pathlib import Path

import numpy as np

from intarsia.common.arrays import Floats
from intarsia.errors import InvalidArgumentError
from intarsia.models.dinov2 import DINOV2
from intarsia.models.encoder import OnnxEncoder
from intarsia.models.model import Model, ModelFit, Preprocessing
from intarsia.models.published import HubFile, Published
from intarsia.models.sessions import open_session
from intarsia.models.styles import Styles

_PUBLISHED = Published(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {
        "model.safetensors": HubFile(1_500_800_904, "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b"),
        "tokenizer.json": HubFile(34_363_039, "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322"),
    },
    "intarsia.models.siglip2_graph:build",
)
_MOST_TOKENS = 63  # The 64th marks the end.


class TextTower:
    def __init__(self, cache: Path) -> None:
        from tokenizers import Tokenizer

        folder = _PUBLISHED.fetch(cache)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))  # It pads to 64 tokens.
        self._tokenizer.encode_special_tokens = True  # A user's "<eos>" is only text.
        self._table = np.load(folder / "tokens.npy", mmap_mode="r")
        self._session = open_session(folder / "text.onnx")

    def embed(self, text: str) -> Floats:
        tokens = self._tokenizer.encode(_lower_case(text)).ids
        if (count := len(tokens) - 1) > _MOST_TOKENS:
            raise InvalidArgumentError(
                f"the text has {count} tokens, and the model reads at most {_MOST_TOKENS}; shorten it", "TEXT_TOO_LONG"
            )
        return np.asarray(self._session.run(None, {"tokens": self._table[None, tokens].astype(np.float32)})[0][0])


def _lower_case(text: str) -> str:
    """The model knows no capitals. By way of them, ß and SS end alike, and so do the Turkish İ, ı and i."""
    folded = unicodedata.normalize("NFKC", text).casefold().upper().lower().replace("i\u0307", "i")
    return " ".join(unicodedata.normalize("NFC", folded).split())


def _image_encoder(preprocessing: Preprocessing, cache: Path) -> OnnxEncoder:
    return OnnxEncoder(_PUBLISHED.fetch(cache) / "image.onnx", preprocessing)


SIGLIP2 = Model(
    name=_PUBLISHED.repository,
    identity=_PUBLISHED.identity,
    width=768,
    preprocessing=Preprocessing(mean=[0.5], std=[0.5], frames_figures=True),
    image_encoder=_image_encoder,
    text_encoder=TextTower,
    fit=ModelFit(photo_borderline=0.54, artwork_borderline=0.41, photo_weight=60, artwork_weight=6),
    styles=Styles(Path(__file__).with_name("siglip2_styles.txt")),
    sees_stencils=False,
    companions=(DINOV2.name,),
    published=_PUBLISHED,
)
