"""Filling in the HTML templates of this folder, with everything escaped."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..utils.terminal import printable


def render_page(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"base64": lambda image: base64.b64encode(image).decode(), "printable": printable}
    return environment.get_template(template).render(values)
