"""The tasks, and their designs and public data sets by name."""

from fitwm.tasks.category.task import Category
from fitwm.tasks.change.task import Change
from fitwm.tasks.colour.task import Colour
from fitwm.tasks.contract import Task

TASKS: dict[str, Task] = {task.name: task for task in (Category(), Colour(), Change())}
DESIGNS = {name: (task, one) for task in TASKS.values() for name, one in task.designs.items()}
DATASETS = {name: (task, one) for task in TASKS.values() for name, one in task.datasets.items()}
