"""mypy checks the planner against an operation's fields, and this checks those against the module's options."""

import ast
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.module_calls import ModuleCall

MODULES = Path(__file__).parents[3] / "plugins/modules"


def options_of(module):
    assignments = (one for one in ast.parse((MODULES / f"{module}.py").read_text()).body if isinstance(one, ast.Assign))
    text = next(one.value.value for one in assignments if one.targets[0].id == "DOCUMENTATION")
    return yaml.safe_load(text)["options"]


@pytest.mark.parametrize("operation", ModuleCall.__subclasses__())
def test_an_operation_has_only_options_of_its_module_and_all_that_it_requires(operation):
    options, names = options_of(operation.module), {field.name for field in fields(operation)}
    assert {name for name, option in options.items() if option.get("required")} <= names <= set(options)
    if "action" in names:
        assert operation.action in options["action"]["choices"]


def test_ansible_doc_lists_few_modules():
    assert len(list(MODULES.glob("*.py"))) <= 12
