"""A photo as it arrived, with the field to blame if it is none."""

from dataclasses import dataclass

from PIL import Image

from app.services.errors import Invalid
from ml.types import PhotoError
from ml.vision.decode import decode


@dataclass(frozen=True)
class Upload:
    data: bytes
    field: str
    index: int | None = None
    filename: str | None = None

    def decode(self) -> Image.Image:
        try:
            return decode(self.data)
        except PhotoError as fault:
            raise self.refusal(fault) from None

    def refusal(self, fault: PhotoError) -> Invalid:
        place = self.field if self.index is None else f"{self.field}[{self.index}]"
        return Invalid(fault.code, f"{place}: {fault}", field=self.field)
