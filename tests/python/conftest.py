"""The Python package, against real daemons."""

from support.python_package import make_importable

make_importable()
