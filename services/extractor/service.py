"""The extractor service."""

from intarsia.common.boxes import WHOLE, to_message
from intarsia.common.colours import to_hex
from intarsia.common.settings import Settings
from intarsia.errors import InvalidArgumentError
from intarsia.extractor.encoders import Encoders
from intarsia.extractor.previews import drawing, preview
from intarsia.extractor.sources import source_picture
from intarsia.records.packing import pack
from intarsia.records.palette import palette
from intarsia.scene.scene import Scene
from intarsia.search.features import Features
from intarsia.search.registry import load_registry
from intarsia.sections.learned import Learned
from intarsia.sections.regions import REGIONS
from intarsia.sections.words import WORDS, words_row
from intarsia.v1 import extractor_pb2 as internal
from intarsia.v1 import intarsia_pb2 as api
from intarsia.v1.records_pb2 import Records


class Extractor:
    def __init__(self, settings: Settings, *, opens_any_folder: bool) -> None:
        self._settings = settings
        self._registry = load_registry(settings)
        self._encoders = Encoders(settings, self._registry, opens_any_folder)

    def extract(self, request: internal.ExtractRequest) -> internal.ExtractResponse:
        sections = Features(self._registry, request.collection).named(request.sections)
        models = [section.model for section in sections if isinstance(section, Learned)]
        encoders = {model.identity: self._encoders.image_encoder(model) for model in models}
        preview_size = request.collection.preview_size if request.with_previews else 0
        side, mode = max([preview_size, *(section.side for section in sections)]), self._registry.mode(request.mode)
        response = internal.ExtractResponse()
        for source in request.sources:
            try:
                (picture, width, height), box = source_picture(source, mode, side, self._settings)
            except InvalidArgumentError as error:
                response.extractions.add(error=error.as_message())
                continue
            scene, shown = Scene(picture), Scene(mode.shown_to_models(picture), encoders)
            record = {each: each.of(shown if isinstance(each, Learned) else scene) for each in sections}
            response.extractions.add(
                record=pack(record),
                preview=preview(scene.at(preview_size).picture) if preview_size else b"",
                width=width,
                height=height,
                box=None if box == WHOLE else to_message(box),
            )
        return response

    def read_text(self, request: internal.ReadTextRequest) -> Records:
        model = Features(self._registry, request.collection).text_embedding().model
        return pack({WORDS: words_row(self._encoders.text_encoder(model).embed(request.text))})

    def resolve_model(self, request: api.Model) -> api.Model:
        return self._encoders.resolve(request.name)

    def analyze(self, request: api.AnalyzeImageRequest) -> api.Analysis:
        mode, source = self._registry.mode_of(request), internal.Source(query=api.Query(image=request.image))
        if "image" not in mode.queries:
            raise InvalidArgumentError(f"the mode {mode.name} takes no image", "BAD_MODE")
        section = mode.sections[0]
        (picture, width, height), _ = source_picture(source, mode, section.side, self._settings)
        scene = Scene(picture)
        analysis = api.Analysis(width=width, height=height, objects=section.objects(section.of(scene))[0].messages())
        colours, shares = palette(REGIONS.of(scene))
        for colour, share in zip(to_hex(colours), shares, strict=True):
            analysis.palette.add(color=colour, share=share)
        if request.draw:
            analysis.drawing = drawing(picture, section.masks(scene), list(analysis.objects))
        return analysis

    def check(self) -> None:
        pass

    def close(self) -> None:
        pass
