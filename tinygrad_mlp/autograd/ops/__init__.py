"""The operations, by family. Importing a family registers its NumPy functions."""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_family.name}", __name__)
