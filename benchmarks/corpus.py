"""Distinct images made from a folder of real ones (crops, flips, recolourings, montages), and their records.

Records are cached in chunks, by section and version, so that a rerun extracts only what is new.

Usage: python benchmarks/corpus.py FOLDER COUNT [SECTION...]
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from intarsia.client.walking import find_images
from intarsia.common.arrays import Picture
from intarsia.common.pipeline import Workers
from intarsia.common.settings import DEFAULT_MODEL, load_settings
from intarsia.extractor.decoding.decode import decode
from intarsia.extractor.encoders import Encoders
from intarsia.records.packing import Batch
from intarsia.records.section import Section
from intarsia.scene.scene import PICTURE_SIDE, ImageEncoder, Scene
from intarsia.search.features import Features, set_models
from intarsia.search.registry import BUILT_IN
from intarsia.sections.learned import Learned
from intarsia.v1.intarsia_pb2 import Collection

CACHE = Path(__file__).parent.parent / ".cache" / "bench"
CHUNK = 1000
_PHOTO_SHARE = 0.7


class Corpus:
    """Picture n is always the same for one folder. Numbers past those stored make fresh queries."""

    def __init__(self, tasks: Path) -> None:
        self._tasks = tasks

    @cached_property
    def _sources(self) -> tuple[list[Picture], list[Picture]]:
        """Photos, and artwork."""
        paths = find_images(sorted(self._tasks.glob("*/gallery")))
        files = {path.read_bytes(): path.suffix == ".jpg" for path in paths}
        photos, artwork = ([decode(data).picture for data in files if files[data] == kind] for kind in (True, False))
        return photos, artwork

    def picture(self, number: int) -> Picture:
        chance = np.random.default_rng(number)
        photos, artwork = self._sources
        if chance.random() > _PHOTO_SHARE:
            return _varied(artwork[chance.integers(len(artwork))], chance, least=0.8)
        picture = _varied(photos[chance.integers(len(photos))], chance, least=0.35)
        for _ in range(chance.choice(3, p=[0.5, 0.3, 0.2])):
            pieces = photos if chance.random() < 0.5 else artwork
            _paste(_varied(pieces[chance.integers(len(pieces))], chance, least=0.8), picture, chance)
        return picture

    def records(self, count: int, sections: Iterable[Section]) -> Batch:
        wanted, starts = list(sections), range(0, count, CHUNK)
        with closing(Workers(load_settings().workers)) as workers:
            for start in workers.map(lambda start: self._extract(start, wanted), starts):
                print(f"\r{start + CHUNK:,} of {count:,} records", end="", file=sys.stderr)
        print(file=sys.stderr)
        return {
            section: np.concatenate([np.load(_file(section, start)) for start in starts])[:count] for section in wanted
        }

    def _extract(self, start: int, sections: Sequence[Section]) -> int:
        if missing := [section for section in sections if not _file(section, start).exists()]:
            pictures = [self.picture(number) for number in range(start, start + CHUNK)]
            scenes = [Scene(picture, default_features()[1]) for picture in pictures]
            for section in missing:
                file, rows = _file(section, start), np.concatenate([section.of(scene) for scene in scenes])
                file.parent.mkdir(parents=True, exist_ok=True)
                np.save(file.with_name(f"unfinished-{file.name}"), rows)
                file.with_name(f"unfinished-{file.name}").replace(file)
        return start


@cache
def default_features() -> tuple[dict[str, Section], dict[str, ImageEncoder]]:
    """The sections of a new collection, by name, and the encoders that they need."""
    encoders, collection = Encoders(load_settings(), BUILT_IN, opens_any_folder=True), Collection()
    set_models(collection, [encoders.resolve(DEFAULT_MODEL), *BUILT_IN.companions_of(DEFAULT_MODEL)])
    collection.feature_versions.update(Features(BUILT_IN, collection).current_versions)
    sections = {section.name: section for section in Features(BUILT_IN, collection).complete}
    return sections, {model.identity: encoders.image_encoder(model) for model in collection.models}


def _file(section: Section, start: int) -> Path:
    model = Path(section.model.name).name if isinstance(section, Learned) else ""
    return CACHE / model / f"{section.name}-{section.version}" / f"{start}.npy"


def _varied(picture: Picture, chance: np.random.Generator, least: float) -> Picture:
    sides = np.array(picture.shape[:2])
    kept = np.maximum(sides * np.clip(chance.uniform(least, 1) * chance.uniform(0.85, 1.15, 2), 0, 1), 1).astype(int)
    top, left = chance.integers(sides - kept + 1)
    crop = picture[top : top + kept[0], left : left + kept[1]]
    varied = cv2.resize(crop, np.maximum(kept[::-1] * PICTURE_SIDE // kept.max(), 1).tolist())
    if chance.random() < 0.5:
        varied = cv2.flip(varied, 1)
    mixing = np.diag([*chance.uniform(0.85, 1.15, 3), 1])
    if chance.random() < 0.3:
        mixing = mixing[[*chance.permutation(3), 3]]
    varied = cv2.transform(varied, mixing)
    return np.asarray(cv2.bitwise_and(varied, varied, mask=varied[..., 3]), np.uint8)


def _paste(piece: Picture, picture: Picture, chance: np.random.Generator) -> None:
    sides = np.array(picture.shape[:2])
    size = np.maximum(np.multiply(piece.shape[:2], chance.uniform(0.3, 0.6) * sides.min() / PICTURE_SIDE), 1).astype(
        int
    )
    small = cv2.resize(piece, size[::-1].tolist(), interpolation=cv2.INTER_AREA)
    top, left = chance.integers(sides - size + 1)
    np.copyto(picture[top : top + size[0], left : left + size[1], :3], small[..., :3], where=small[..., 3:] > 127)


if __name__ == "__main__":
    known, _ = default_features()
    Corpus(Path(sys.argv[1])).records(int(sys.argv[2]), [known[name] for name in sys.argv[3:] or known])
