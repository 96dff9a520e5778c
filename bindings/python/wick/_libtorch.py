"""Loads what wick._native links."""

import ctypes
import importlib

import wick_launcher

if wick_launcher.built_for():
    wick_launcher.check_torch()
    # Wick and LibTorch must share one C++ runtime. The wheel's own then adds only what is newer.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    importlib.import_module("torch")
