"""Importing this has later extension modules, and their libraries, loaded with RTLD_GLOBAL."""

import os
import sys

sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
