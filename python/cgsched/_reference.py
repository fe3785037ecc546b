"""What futures and stored values have in common. It stands apart so that workers load no more."""

from __future__ import annotations

from typing import Any


class Reference:
    """Stands for the result of a task. A call that is given one gets that result."""

    _is_pickle = True  # else it is a command's result, which is plain bytes

    def result(self) -> Any:
        raise NotImplementedError
