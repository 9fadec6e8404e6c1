"""The workloads. Each module here lists its own as WORKLOADS, and the C file of its name has Wick's side."""

import importlib
import pkgutil

from workload import Workload


def all_workloads() -> list[Workload]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return [workload for module in modules for workload in module.WORKLOADS]
