"""Pairs of learners, and whether their trials may stand for each other.

A side of a pair is a dict. `learner` is the spec's entry, as Python; `cell` runs before it, as in a notebook; any key
that ends in .py or .json is a file beside the spec.
"""

import sys
import tempfile
from pathlib import Path

from sweeps.spec.loading import load_spec
from sweeps.training.resolving import resolve_learners

PRELUDE = """
import dataclasses, enum, functools, re
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

class Base:
    def __init__(self, value=None, other=1): self.value = value
    def partial_fit(self, X, y): pass
    def predict(self, X): return np.zeros(len(X))
"""
BODY = "    def partial_fit(self, X, y): pass\n    def predict(self, X): return {}\n"


def key_of(side):
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in side if name.endswith((".py", ".json"))):
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(side[name].encode())
        namespace, before = {"__name__": "__main__", "FOLDER": Path(folder)}, set(sys.modules)
        sys.path.insert(0, folder)
        try:
            exec(PRELUDE + side.get("cell", ""), namespace)
            entry = eval(side.get("learner", "'mine.Mine'"), namespace)
            spec = load_spec({"kind": "class-order", "data": {"source": "digits"}, "learners": [entry]}).spec
            [learner] = resolve_learners(spec, Path(folder), 3)
        finally:
            sys.path.remove(folder)
            for name in set(sys.modules) - before:
                if name.partition(".")[0] in ("mine", "helper", "tools"):
                    del sys.modules[name]
    return learner.key


def varied(side, one="1", other="2"):
    """Two sides, with the two texts in place of @."""
    return [{name: text.replace("@", value) for name, text in side.items()} for value in (one, other)]


def given(expression, *texts, cell=""):
    """As a parameter of a class of one's own."""
    return varied({"cell": cell, "learner": f"dict(type=Base, params=dict(value={expression}))"}, *texts)


def entry(expression, *texts, cell=""):
    return varied({"cell": cell, "learner": expression}, *texts)


def in_notebook(before, answer, *texts, members=""):
    return entry("dict(type=Mine)", *texts, cell=f"{before}\nclass Mine:\n{members}{BODY.format(answer)}")


def in_file(before, answer, *texts, **others):
    files = {
        name.replace("__", "/") + ".py" if name not in ("cell", "learner") else name: text
        for name, text in others.items()
    }
    return varied({"mine.py": f"{before}\nclass Mine:\n{BODY.format(answer)}", **files}, *texts)


FITTED = "StandardScaler().fit([[0], [@]])"
TORCH = "import torch\nfrom torch import nn\n"
RIVER = "from river import compose, ensemble, linear_model, multiclass, naive_bayes, optim, preprocessing, tree\n"
LATE = "def f():\n    {}\n    return {}"
RELOAD = "import importlib, mine\n(FOLDER / 'helper.py').write_text('A = 22')\n@"

DIFFERENT = {
    "a partial's argument": given("functools.partial(pow, @)"),
    "a partial's keyword": given("functools.partial(round, ndigits=@)"),
    "a partial's function": given("functools.partial(@, 1)", "min", "max"),
    "a partial as the type": entry("dict(type=functools.partial(Base, @))"),
    "a partial in a library's estimator": entry("KNeighborsClassifier(weights=functools.partial(np.add, @))"),
    "a bound method's object": given("Base(@).predict"),
    "a library's bound method": entry(f"make_pipeline(FunctionTransformer({FITTED}.transform), SGDClassifier())"),
    "a frozen estimator's fit": entry(f"make_pipeline(FrozenEstimator({FITTED}), SGDClassifier())"),
    "a fitted estimator": given(FITTED),
    "a configured estimator": entry(
        "make_pipeline(StandardScaler()@, SGDClassifier())", "", ".set_output(transform='pandas')"
    ),
    "a lambda's constant": entry("make_pipeline(FunctionTransformer(lambda X: X * @), SGDClassifier())"),
    "a ufunc": entry("make_pipeline(FunctionTransformer(np.@), SGDClassifier())", "sin", "cos"),
    "the middle of a large array": given("np.insert(np.zeros(5000), 2500, @)"),
    "an array's type": given("np.zeros(3, '@')", "f4", "f8"),
    "an array's shape": given("np.zeros(6).reshape(@, -1)"),
    "the middle of a DataFrame": given("pd.DataFrame({'a': np.insert(np.zeros(500), 250, @)})"),
    "a sparse matrix": given("sparse.eye(300, format='csr') * @"),
    "a generator's state": given("np.random.default_rng(@)"),
    "a legacy generator's state": entry("SGDClassifier(random_state=np.random.RandomState(@))"),
    "an int and a float": given("@", "1", "1.0"),
    "an int and a bool": given("@", "1", "True"),
    "text and bytes": given("@", "'a'", "b'a'"),
    "a list and a tuple": given("@", "[1]", "(1,)"),
    "a key's type": entry("SGDClassifier(class_weight={@: 2})", "0", "'0'"),
    "the order of a dict": given("dict(@)", "a=1, b=2", "b=2, a=1"),
    "a set": given("{'a', 'b', @}"),
    "a pattern": given("re.compile('a' * 300 + '@')"),
    "an object with slots": given(
        "Slots(@)", cell="class Slots:\n    __slots__ = ['a']\n    def __init__(self, a): self.a = a"
    ),
    "a dataclass": given("Point(@)", cell="Point = dataclasses.make_dataclass('Point', ['x'])"),
    "an enum's value": given("Mode.A", cell="class Mode(enum.Enum):\n    A = @"),
    "a parameter that is not kept": entry("dict(type=Base, params=dict(other=@))"),
    "an object's state": entry("(made := Base(), setattr(made, 'weights', np.ones(900) * @))[0]"),
    "a seed, set or not": entry("Own(random_state=@)", "None", "0", cell="class Own(SGDClassifier): pass"),
    "the batch size": entry("dict(type=Base, batch_size=@)"),
    "replay": entry("dict(type=Base, replay=@)"),
    "notebook: a method": in_notebook("", "@"),
    "notebook: an operator": in_notebook("", "X @ 1", "+", "-"),
    "notebook: a global": in_notebook("A = @", "A"),
    "notebook: a global in a comprehension": in_notebook("A = @", "[A for row in X]"),
    "notebook: a global array": in_notebook("A = np.insert(np.zeros(5000), 2500, @)", "A"),
    "notebook: a helper's helper": in_notebook("def g(): return @\ndef f(): return g()", "f()"),
    "notebook: a default": in_notebook("def f(a=@): return a", "f()"),
    "notebook: a keyword default": in_notebook("def f(*, a=@): return a", "f()"),
    "notebook: a closure": in_notebook("f = (lambda a: lambda: a)(@)", "f()"),
    "notebook: a function's attribute": in_notebook("def f(): return f.a\nf.a = @", "f()"),
    "notebook: a cached function": in_notebook("f = functools.cache(lambda: @)", "f()"),
    "notebook: a compiled function": in_notebook("import numba\nf = numba.njit(lambda: @)", "f()"),
    "notebook: a table of functions": in_notebook("F = {'a': lambda: @}", "F['a']()"),
    "notebook: an alias of a library": in_notebook("from numpy import @ as f", "f(X)", "mean", "median"),
    "notebook: a class's list": in_notebook("", "self.A", members="    A = [@]\n"),
    "notebook: a class's array": in_notebook("", "self.A", members="    A = np.ones(2) * @\n"),
    "notebook: a nested class": in_notebook("", "self.In.a", members="    class In:\n        a = @\n"),
    "notebook: a cached property": in_notebook(
        "", "self.a", members="    a = property(functools.cache(lambda self: @))\n"
    ),
    "notebook: a static method": in_notebook("", "self.f()", members="    f = staticmethod(lambda: @)\n"),
    "notebook: a base class": entry("dict(type=Mine)", cell="class Up(Base):\n    a = @\nclass Mine(Up): pass"),
    "notebook: a function that makes it": entry("dict(type=make)", cell="def make(): return SGDClassifier(alpha=@)"),
    "file: a method": in_file("", "@"),
    "file: what it does as it is imported": in_file("import sys\nsys.getsizeof(@)", "0"),
    "file: a name from a helper": in_file("from helper import A", "A", helper="A = @"),
    "file: a helper module": in_file("import helper", "helper.f()", helper="def f(): return @"),
    "file: a helper imported in a function": in_file(LATE.format("import helper", "helper.A"), "f()", helper="A = @"),
    "file: a folder's module": in_file("import tools.deep", "tools.deep.A", tools__deep="A = @"),
    "file: a folder's module, imported late": in_file(
        LATE.format("from tools import deep", "deep.A"), "f()", tools__deep="A = @"
    ),
    "file: data read as it is imported": varied(
        {**in_file("import pathlib\nA = pathlib.Path(__file__).with_name('a.json').read_text()", "A")[0], "a.json": "@"}
    ),
    "script: an imported module's helper": in_file(
        "from helper import f", "f()", helper="def f(): return @", cell="import mine", learner="mine.Mine()"
    ),
    "script: a module edited, and reloaded or not": in_file(
        "import helper",
        "helper.A",
        "",
        "importlib.reload(mine.helper)",
        helper="A = 1",
        cell=RELOAD,
        learner="mine.Mine()",
    ),
    "script: a module's global, set from outside": in_file(
        "A = 0", "A", cell="import mine\nmine.A = @", learner="mine.Mine()"
    ),
    "depends_on: a file": varied({"learner": "dict(type=Base, depends_on=['a.json'])", "a.json": "@"}),
    "depends_on: a folder": varied({"learner": "dict(type=Base, depends_on='w')", "w/deep/a.json": "@"}),
    "depends_on: a built-in learner": varied(
        {"learner": "dict(type='nearest-mean', depends_on='*.json')", "a.json": "@"}
    ),
    "torch: the middle of a large tensor": given("torch.zeros(5000).index_fill(0, torch.tensor(2500), @)", cell=TORCH),
    "torch: a tensor's type": given("torch.zeros(2, dtype=torch.@)", "float16", "bfloat16", cell=TORCH),
    "torch: a module's weights": given("(torch.manual_seed(@), nn.Linear(40, 40))[1]", cell=TORCH),
    "torch: a layer's setting": given("nn.Dropout(0.@)", cell=TORCH),
    "torch: a decorated method": in_notebook(TORCH, "self.f()", members="    f = torch.no_grad()(lambda self: @)\n"),
    "torch: a network's module": varied(
        {
            "learner": "dict(type='network', params=dict(module='mine.make'))",
            "mine.py": TORCH + "def make(n): return nn.Linear(@, n)",
        }
    ),
    "river: a step's parameter": entry(
        "dict(type=compose.Pipeline(('last', linear_model.SoftmaxRegression())), params=dict(last__l2=@))",
        cell=RIVER,
    ),
    "river: a named step's class": entry(
        "compose.Pipeline(('s', preprocessing.@()), ('m', naive_bayes.GaussianNB()))",
        "MinMaxScaler",
        "MaxAbsScaler",
        cell=RIVER,
    ),
    "river: an optimizer": entry("linear_model.SoftmaxRegression(optim.SGD(@))", cell=RIVER),
}

UNSEEDED = "    def __init__(self, seed=None): self.seed, self.start = seed, np.random.default_rng(seed).random()\n"
SAME = {
    "a name": entry("dict(type='online-logistic', name='@')"),
    "a built-in learner by name or as an object": entry(
        "@", "'streaming-lda'", "__import__('learners').StreamingLDA()"
    ),
    "a library's by path or as an object": entry("@", "'sklearn.linear_model.SGDClassifier'", "SGDClassifier()"),
    "an estimator that has been fitted": entry("SGDClassifier()@", "", ".fit([[0], [1]], [0, 1])"),
    "zero as an int or a float": entry("dict(type='online-logistic', params=dict(l2=@))", "0", "0.0"),
    "a default, spelt out": entry("dict(type=Base, params=dict(@))", "", "other=1"),
    "the order of parameters": entry("dict(type=Base, params=dict(@))", "value=3, other=4", "other=4, value=3"),
    "the order of a set": given("{@}", "'a', 'b', 8, 0", "0, 8, 'b', 'a'"),
    "one string or two equal ones": given("[@]", "'ab', 'ab'", "'ab', ''.join('ab')"),
    "equal partials": given("functools.partial(pow, 2)"),
    "equal frozen estimators": entry(f"make_pipeline(FrozenEstimator({FITTED}), SGDClassifier())", "1", "1.0"),
    "a class that draws its start": in_notebook("", "0", members=UNSEEDED),
    "an object that awaits its seed": entry("Mine()", cell=f"class Mine(Base):\n{UNSEEDED}"),
    "an estimator that awaits its seed": entry("Mine()", cell=f"class Mine(Base, BaseEstimator):\n{UNSEEDED}"),
    "notebook: lines that moved": in_notebook("@", "0", "", "\n\n# a remark\n"),
    "notebook: an unrelated global": in_notebook("unrelated = @", "0"),
    "notebook: a global named as an attribute": in_notebook("shape = @", "X.shape"),
    "notebook: a class that has been used": entry(
        "dict(type=Base)", "", "import copy; copy.deepcopy(Base()); Base.__annotations__", cell="@"
    ),
    "file: in another folder": in_file("import helper", "helper.A", helper="A = 1"),
    "file: comments and blank lines": in_file("@", "0", "", "\n# a remark\n\n"),
    "file: line ends": in_file("A = 1@B = 2", "A", "\n", "\r\n"),
    "file: an unrelated file": in_file("", "0", helper="A = @"),
    "file: numbers drawn as it is imported": in_file("import numpy as np\nA = np.random.rand()", "A"),
    "file: a logger": in_file("import logging\nlog = logging.getLogger(__name__)", "log.info('')"),
    "depends_on: a file written again": varied({"learner": "dict(type=Base, depends_on='a.json')", "a.json": "1"}),
    "torch: equal tensors": given("torch.arange(5000)@", "", ".clone()", cell=TORCH),
    "torch: a module without a seed": entry(
        "dict(type=Net)",
        cell=TORCH + "class Net(nn.Linear, Base):\n    def __init__(self): super().__init__(3, 3)",
    ),
    "torch: weights drawn as a file is imported": in_file(TORCH + "A = nn.Linear(3, 3)", "A"),
    "river: equal pipelines": entry("preprocessing.StandardScaler() | naive_bayes.GaussianNB()", cell=RIVER),
}
