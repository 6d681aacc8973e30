"""What the fork server imports for the workers.

The methods are left to each worker, since their files may be edited while the server lives.
"""

import atexit
import gc
import os
from importlib import import_module

gc.disable()
for _library in ("torch", "joblib", "pandas", "pydantic.main", "psutil"):
    import_module(_library)
gc.freeze()
gc.enable()
# Tearing torch down takes long, and whoever reads the command's output would wait for it.
atexit.register(os._exit, 0)
