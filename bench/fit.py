"""Refit the register models, and judge them on projects that they did not see.

    python -m bench.fit            print the figures
    python -m bench.fit --write    also write kernlint/estimate/models/
    python -m bench.fit --aside    only score the shipped models, on the projects that are set aside

Each formula keeps the features that its file lists, and is a median regression of the count's logarithm.
Boosted trees, grown by LightGBM, then fit the rest. The interval's trees fit outer quantiles of the errors
that remain when a kernel's own project is left out, since that is how a user's kernel meets the model.
Large projects are weighted down, so that none dominates.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np

from bench.corpus import ASIDE, SETS, Row
from bench.samples import Sample, load_samples
from bench.score import REAL_SCRATCH, memory_figures, register_figures, share, stack_figures
from kernlint.estimate.compilers import compiler_of
from kernlint.estimate.model import FOLDER, MODELS, Model, Tree
from kernlint.estimate.registers import allocate, baseline, wanted_registers, with_baseline
from kernlint.hw import find_gpu

FITTED_ON = {
    "gcn": "gfx906",
    "rdna": "gfx1100",
    "nvidia": "sm_90",
    "nvidia-consumer": "sm_86",
    "terascale": "hd5870",
}
SCALARS_FITTED_ON = {"gcn-scalar": "gfx906", "rdna-scalar": "gfx1100"}
FULL_WEIGHT = 60  # kernels; past that, a project's weight grows with the square root of its size
HEAVY_FROM = 24  # registers; past that, a kernel's weight grows too, or the few heavy ones come out low
RIDGE = 3.0
# The shares of kernels to leave below and above the interval. TeraScale's counts are small, so one more
# register at the high end costs much width.
TAILS = {
    "gcn": (0.045, 0.045),
    "rdna": (0.05, 0.05),
    "nvidia": (0.035, 0.035),
    "nvidia-consumer": (0.035, 0.035),
    "terascale": (0.04, 0.14),
}
FOLDS = 8  # groups of projects that are left out in turn
GROWTH = {"feature_fraction": 0.4, "learning_rate": 0.08, "seed": 1, "verbose": -1, "num_threads": 1}
CORRECTION = {
    "objective": "huber",
    "alpha": 0.12,
    "extra_trees": True,
    "max_depth": 6,
    "num_leaves": 20,
    "min_data_in_leaf": 15,
    "trees": 200,
    "shrinkage": 0.8,  # part of what the trees learn holds only for the projects of the fit
}
INTERVAL = {"objective": "quantile", "max_depth": 3, "min_data_in_leaf": 150, "trees": 20, "shrinkage": 1.0}


def importance(samples: list[Sample]) -> np.ndarray:
    sizes = Counter(each.project for each in samples)
    return np.sqrt([min(1, FULL_WEIGHT / sizes[each.project]) for each in samples])


def counts(samples: list[Sample], field: str = "registers") -> np.ndarray:
    return np.array([max(1, each.row[field]) for each in samples])


def fit_formula(name: str, samples: list[Sample]) -> Model:
    """Leaves out the kernels whose count is not the formula's: a call's, or a cap's."""
    scalar = name in SCALARS_FITTED_ON
    usable = [
        each
        for each in samples
        if not each.features["has_calls"]
        and (each.row.get("scratch_bytes", 0) <= REAL_SCRATCH or each.row["got"]["scratch_bytes"])
        and not (name == "terascale" and each.row["got"]["scratch_bytes"])
    ]
    names = list(MODELS[name].weights)
    x = np.array([[each.features["scalar:" * scalar + feature] for feature in names] for each in usable])
    true = counts(usable, "scalar_registers" if scalar else "registers")
    heavy = 1 if scalar else np.clip(true / HEAVY_FROM, 1, 3)
    weights = quantile_regression(x, np.log(true), importance(usable) * heavy, 0.5, RIDGE)
    return Model(dict(zip(names, weights.round(3).tolist(), strict=True)))


def quantile_regression(
    x: np.ndarray, y: np.ndarray, importance: np.ndarray, quantile: float, ridge: float
) -> np.ndarray:
    """By iteratively reweighted least squares. The first column is the constant, which has no penalty."""
    penalty = np.diag([0.0] + [ridge] * (x.shape[1] - 1))
    weights = importance
    for _ in range(60):
        weighted = x.T * weights
        coefficients = np.linalg.solve(weighted @ x + penalty, weighted @ y)
        errors = y - x @ coefficients
        weights = (
            2 * importance * np.where(errors > 0, quantile, 1 - quantile) / np.maximum(abs(errors), 0.04)
        )
    return coefficients


def tree_inputs(name: str, samples: list[Sample]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The inputs' names, their values, and what the trees have to add under the formula that is in use.

    A kernel that reaches its cap may have wanted any count above it.
    """
    gpu = find_gpu(FITTED_ON[name])
    bases = np.array([baseline(gpu, compiler_of(gpu), each.features)[0] for each in samples])
    rows = [with_baseline(each.features, base) for each, base in zip(samples, bases, strict=True)]
    names = [feature for feature in rows[0] if not feature.startswith("scalar:")]
    true = counts(samples)
    errors = np.log(true / bases)
    capped = true >= np.array([row["cap"] for row in rows]) - 1
    errors[capped] = np.maximum(0, errors[capped])
    return names, np.array([[row[feature] for feature in names] for row in rows], float), errors


def grow(x: np.ndarray, y: np.ndarray, weights: np.ndarray, settings: Row) -> list[Tree]:
    import lightgbm

    def nested(node: Row) -> Tree:
        if "leaf_value" in node:
            return round(shrinkage * node["leaf_value"], 4)
        threshold = float(f"{node['threshold']:.4g}")
        return [node["split_feature"], threshold, nested(node["left_child"]), nested(node["right_child"])]

    parameters = GROWTH | settings
    count, shrinkage = parameters.pop("trees"), parameters.pop("shrinkage")
    booster = lightgbm.train(parameters, lightgbm.Dataset(x, y, weight=weights), count)
    return [nested(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]


def fit_estimate(name: str, samples: list[Sample]) -> Model:
    """This and the functions below change the model in use."""
    MODELS[name] = fit_formula(name, samples)
    inputs, x, errors = tree_inputs(name, samples)
    correction = grow(x, errors, importance(samples), CORRECTION)
    MODELS[name] = MODELS[name]._replace(inputs=inputs, correction=correction)
    return MODELS[name]


def remaining_errors(name: str, samples: list[Sample]) -> np.ndarray:
    inputs, x, errors = tree_inputs(name, samples)
    return errors - np.log([MODELS[name].factors(dict(zip(inputs, row, strict=True)))[1] for row in x])


def fit_interval(name: str, samples: list[Sample], errors: np.ndarray) -> None:
    _, x, _ = tree_inputs(name, samples)
    low, high = TAILS[name]
    below, above = (
        grow(x, errors, importance(samples), INTERVAL | {"alpha": end}) for end in (low, 1 - high)
    )
    MODELS[name] = MODELS[name]._replace(below=below, above=above)


def folds_of(samples: list[Sample]) -> np.ndarray:
    """Each project goes to the fold that is smallest so far, the large projects first."""
    sizes, fold_of = [0] * FOLDS, {}
    for project, size in Counter(each.project for each in samples).most_common():
        fold_of[project] = sizes.index(min(sizes))
        sizes[fold_of[project]] += size
    return np.array([fold_of[each.project] for each in samples])


def fit(name: str, samples: list[Sample]) -> list[Row]:
    """Fit the model to all of `samples`, and return each one's row under a fit without its project."""
    folds, errors = folds_of(samples), np.zeros(len(samples))

    def chosen(mask: np.ndarray) -> list[Sample]:
        return [each for each, wanted in zip(samples, mask, strict=True) if wanted]

    partial_fits = {}
    for fold in set(folds):
        partial_fits[fold] = fit_estimate(name, chosen(folds != fold))
        errors[folds == fold] = remaining_errors(name, chosen(folds == fold))
    rows = []
    for fold, model in partial_fits.items():
        MODELS[name] = model
        fit_interval(name, chosen(folds != fold), errors[folds != fold])
        rows += map(estimated, chosen(folds == fold))
    fit_estimate(name, samples)
    fit_interval(name, samples, errors)
    return rows


def estimated(sample: Sample) -> Row:
    """Its row, with the registers that the model in use gives."""
    gpu = find_gpu(sample.row["gpu"])
    wanted = wanted_registers(gpu, compiler_of(gpu), sample.features)
    held = allocate(wanted, int(sample.features["cap"]), gpu).registers
    registers = {end: getattr(held, end) for end in ("estimate", "low", "high")}
    return {**sample.row, "got": {**sample.row["got"], "registers": registers}}


def refit(samples: list[Sample]) -> list[Row]:
    """Fit every model. The rows of the GPUs that borrow one are left as they are."""

    def fitted_on(gpu: str) -> list[Sample]:
        return [each for each in samples if each.features and each.row["gpu"] == gpu]

    for name, gpu in SCALARS_FITTED_ON.items():
        MODELS[name] = fit_formula(name, fitted_on(gpu))
    rows = [row for name, gpu in FITTED_ON.items() for row in fit(name, fitted_on(gpu))]
    return rows + [
        each.row for each in samples if not each.features or each.row["gpu"] not in FITTED_ON.values()
    ]


def figures(rows: list[Row]) -> Row:
    if "simd_width" in rows[0]:
        return {
            "simd_width.exact": share(row["got"]["wave"] == row["simd_width"] for row in rows),
            "spills.agree": share(bool(row["got"]["spill_bytes"]) == row["spills"] for row in rows),
        }
    found = register_figures(rows) | (stack_figures if "control_stack" in rows[0] else memory_figures)(rows)
    if "scalar_registers" in rows[0]:
        errors = (
            abs((row["got"].get("scalar_registers") or 0) / max(1, row["scalar_registers"]) - 1)
            for row in rows
        )
        found["scalar_registers.median_error"] = round(median(errors), 3)
    return found


def report(results: dict[str, list[Row]]) -> None:
    for gpu in dict.fromkeys(row["gpu"] for rows in results.values() for row in rows):
        own = {title: [row for row in rows if row["gpu"] == gpu] for title, rows in results.items()}
        columns = {title: {"kernels": len(rows)} | figures(rows) for title, rows in own.items() if rows}
        print(f"\n{gpu:32}", *(f"{title:>12}" for title in columns))
        for name in next(iter(columns.values())):
            print(f"{name:32}", *(f"{column.get(name)!s:>12}" for column in columns.values()))


def write_models() -> None:
    for name, model in MODELS.items():
        parts = []
        for field, value in model._asdict().items():
            if field in ("weights", "inputs"):
                parts += [f'"{field}": {json.dumps(value)}'] if value else []
            elif value:
                trees = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in value)
                parts.append(f'"{field}": [\n{trees}\n]')
        Path(FOLDER, f"{name}.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--aside", action="store_true")
    parser.add_argument("--by-project", action="store_true", help="with --aside, also score each project")
    args = parser.parse_args()
    if args.aside:
        samples = load_samples([ASIDE])
        report(
            {
                "set aside": [each.row for each in samples if each.project != "hashcat"],
                "hashcat": [each.row for each in samples if each.project == "hashcat"],
            }
        )
        by_project = {each.project: [] for each in samples}
        for each in samples:
            by_project[each.project].append(each.row)
        report(by_project if args.by_project else {})
        return
    report({"left out": refit(load_samples(SETS))})
    if args.write:
        write_models()


if __name__ == "__main__":
    main()
