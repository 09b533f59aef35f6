from collections.abc import Mapping, Sequence
from typing import final

__version__: str

@final
class Results:
    @property
    def errors(self) -> list[tuple[str, str, int | None]]: ...
    @property
    def warnings(self) -> list[str]: ...
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...

def run(
    captures: Sequence[str | tuple[str, bytes]], options: Mapping[str, object], strict: bool
) -> Results: ...
