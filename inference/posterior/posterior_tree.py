"""A fit's arrays as the DataTree that ArviZ reads, and back."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..likelihood.scorer import scored_moves
from ..model.hierarchy import Hierarchy
from ..model.named import dimensions, named_values
from .record import Groups

if TYPE_CHECKING:
    from xarray import DataTree


def to_tree(model: Hierarchy, groups: Groups) -> "DataTree":
    import xarray as xr

    axes, tree = dimensions(model), {}
    coords = {dim: labels for own in axes.values() for dim, labels in own.items()}
    for group in (group for group in groups if group != "added"):
        arrays = groups[group] if group == "sample_stats" else named_values(model, groups[group])
        dims = {name: ("chain", "draw", *axes.get(name, ())) for name in arrays}
        dataset = xr.Dataset({name: (dims[name], values) for name, values in arrays.items()})
        labels = {dim: coords.get(str(dim), range(size)) for dim, size in dataset.sizes.items()}
        tree[group] = dataset.assign_coords(labels)
    tree["posterior"] = tree["posterior"].merge(groups.get("added", {}), join="exact")
    return xr.DataTree.from_dict(tree)


def with_likelihood(tree: "DataTree", model: Hierarchy, logs: Any) -> "DataTree":
    """A copy with the scored moves. Each is labelled by its row of the fit's `trials`."""
    import xarray as xr

    rows = {"trial": model.scored.nonzero()[0]}
    draws = {name: tree["posterior"][name] for name in ("chain", "draw")}
    groups = {
        "/log_likelihood": xr.Dataset({"action": ((*draws, "trial"), logs)}, draws | rows),
        "/observed_data": xr.Dataset(
            {"action": ("trial", scored_moves(model.replay)[model.scored])}, rows
        ),
    }
    return xr.DataTree.from_dict(tree.to_dict() | groups)


def write_groups(model: Hierarchy, groups: Groups, file: Path) -> None:
    """Draws that lose nothing in single precision are stored so, in half the space."""
    tree = to_tree(model, groups)
    for values in tree["posterior"].data_vars.values():
        if values.dtype == float and (values.astype("float32") == values).all():
            values.encoding["dtype"] = "float32"
    # In memory first, since HDF5 crashes where the disk is full.
    tree.to_netcdf(contents := BytesIO(), engine="h5netcdf")
    file.write_bytes(contents.getvalue())


def read_groups(model: Hierarchy, file: Path) -> Groups:
    import xarray as xr

    def arrays(group: Any) -> dict[str, Any]:
        if group.name == "sample_stats":
            return {name: variable.values for name, variable in group.data_vars.items()}
        lead = group.sizes["chain"], group.sizes["draw"]
        shapes = {name: (*lead, *map(len, axes.values())) for name, axes in model.axes.items()}
        return {
            name: group[name].values.astype(float).reshape(shape) for name, shape in shapes.items()
        }

    with xr.open_datatree(file, engine="h5netcdf") as tree:
        groups: dict[str, Any] = {name: arrays(group) for name, group in tree.children.items()}
        added = [name for name in tree["posterior"].data_vars if name not in dimensions(model)]
        return groups | ({"added": tree["posterior"].dataset[added].load()} if added else {})
