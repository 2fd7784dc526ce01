"""Everything in the API reference documents its parameters and its result.

The sources are read and not imported, since each adapter needs its own library.
"""

import ast
import re
from functools import cache

import pytest

from tests.manual import ROOT

REFERENCE = "".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/reference/*.md")))
ENTRIES = dict(re.findall(r"^::: (\S+)((?:\n .*)*)", REFERENCE, re.MULTILINE))  # each name, and its options
# Methods that need no docstring: those that PettingZoo and Gymnasium define, and a hook for pickling.
STANDARD = {"observation_space", "action_space", "last", "agent_iter", "render", "close", "close_extras", "bind"}


@cache
def module(name):
    if not name.islower():  # On Windows and macOS, the class `Evaluation` would find the folder `evaluation`.
        return None
    path = ROOT / name.replace(".", "/")
    files = [file for file in (path / "__init__.pyi", path / "__init__.py", path.with_suffix(".py")) if file.is_file()]
    return ast.parse(files[0].read_text(encoding="utf-8")) if files else None


def find(home, name):
    """The module and the definition that `name` means in `home`; no definition if it is another library's."""
    if not module(home):
        return home, None
    for node in reversed(module(home).body):  # Overloads come before the function itself.
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return home, node
    for node in ast.walk(module(home)):
        if isinstance(node, ast.ImportFrom) and name in [alias.asname or alias.name for alias in node.names]:
            return find(f"{home}.{node.module}" if node.level else node.module, name)
    return home, None


def with_bases(home, node):
    bases = (find(home, base.id) for base in node.bases if isinstance(base, ast.Name))
    return [node, *(each for base_home, base in bases if base for each in with_bases(base_home, base))]


def section(node, title):
    found = re.search(rf"^{title}:\n((?: .*\n?|\n)+)", ast.get_docstring(node) or "", re.MULTILINE)
    return found[1] if found else ""


def named_in(node, title):
    return re.findall(r"^    \**(\w+): \S", section(node, title), re.MULTILINE)


def parameters(function):
    given = function.args
    everything = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [each.arg for each in everything if each and each.arg not in ("self", "cls")]


def function_faults(function):
    """For a function without parameters, one line that names its result is enough."""
    if not ast.get_docstring(function):
        yield "has no docstring"
    if named_in(function, "Args") != parameters(function):
        yield f"must have Args for {parameters(function)}"
    if not parameters(function):
        return
    returns = function.returns and ast.unparse(function.returns) != "None"
    if returns and not (section(function, "Returns") or section(function, "Yields")):
        yield "must have Returns"


def class_faults(home, node, options):
    if not ast.get_docstring(node):
        yield "has no docstring"
    if any("dataclass" in ast.unparse(each) for each in node.decorator_list):
        annotated = (each for each in node.body if isinstance(each, ast.AnnAssign))
        fields = [each.target.id for each in annotated if "InitVar" not in ast.unparse(each.annotation)]
        if missing := [name for name in fields if name[0] != "_" and name not in named_in(node, "Attributes")]:
            yield f"must have Attributes for {missing}"
    classes = with_bases(home, node) if "inherited_members: true" in options else [node]
    methods = {}
    for method in (each for kind in reversed(classes) for each in kind.body if is_method(each)):
        if ast.get_docstring(method) or method.name not in methods or method.name == "__init__":
            methods[method.name] = method  # An override without a docstring keeps that of its base.
    if "__init__" in methods and "merge_init_into_class: false" not in options:
        wanted = parameters(methods["__init__"])
        if wanted not in (named_in(node, "Args"), named_in(methods["__init__"], "Args")):
            yield f"must have Args for {wanted}"
    listed = re.search(r" members: \[(.*)\]", options)
    for name in listed[1].split(", ") if listed else [name for name in methods if name[0] != "_"]:
        if ast.get_docstring(methods[name]) or name not in STANDARD:
            yield from (f"{name} {fault}" for fault in function_faults(methods[name]))


def is_method(node):
    return isinstance(node, ast.FunctionDef) and not any("setter" in ast.unparse(each) for each in node.decorator_list)


def faults(name, options=""):
    if module(name):
        assert ast.get_docstring(module(name))
        exported = next(node.value for node in module(name).body if ast.unparse(node).startswith("__all__"))
        members = [each for each in ast.literal_eval(exported) if find(name, each)[1]]
        return [f"{member}: {fault}" for member in members for fault in faults(f"{name}.{member}", options)]
    home, node = find(*name.rsplit(".", 1))
    return list(class_faults(home, node, options) if isinstance(node, ast.ClassDef) else function_faults(node))


@pytest.mark.parametrize("name", ENTRIES)
def test_it_is_documented(name):
    assert faults(name, ENTRIES[name]) == []


def test_what_a_docstring_leaves_out_is_noticed():
    source = 'def half(number: int, *rest) -> int:\n """Halve.\n\n Args:\n     number: Even.\n """'
    found = function_faults(ast.parse(source).body[0])
    assert list(found) == ["must have Args for ['number', 'rest']", "must have Returns"]
