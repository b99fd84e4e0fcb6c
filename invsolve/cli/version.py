"""`invsolve --version`: what is installed, and what it can run on."""

from collections import Counter

import click

from invsolve.cli.runtime import prepare_jax


def _show(context: click.Context, _option: click.Parameter, asked: bool) -> None:
    if not asked or context.resilient_parsing:
        return
    prepare_jax("auto")
    from invsolve.report.assembly import versions

    ours, *others = (f"{name} {number}" for name, number in versions().items())
    click.echo(f"{ours}\n{', '.join(others)}")
    for line in _devices():
        click.echo(line)
    context.exit()


def _devices() -> list[str]:
    import jax
    from jax.extend.backend import backends

    from invsolve.parallel.devices import running_on
    from invsolve.solvers.backends import fused_obstacle

    with running_on("auto"):  # warns of a GPU that JAX cannot use
        found = [device for platform in backends() for device in jax.local_devices(backend=platform)]
    kinds = Counter((device.platform, device.device_kind, fused_obstacle(device)) for device in found)
    return [
        f"{platform}: {count} × {kind}, " + (f"jax backend only: {obstacle}" if obstacle else "fused and jax backends")
        for (platform, kind, obstacle), count in kinds.items()
    ]


option = click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show,
    help="Show the versions and the devices found, and exit.",
)
