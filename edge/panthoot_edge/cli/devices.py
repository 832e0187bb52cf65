from typer import Typer

app = Typer()


@app.command()
def devices() -> None:
    """List the microphones. Give `listen --input` a name, or part of one."""
    from panthoot_edge.audio.devices import input_devices
    from panthoot_edge.common.text import printable

    found = input_devices()
    for device in found:
        mark = ", the default" if device.is_default else ""
        print(f"{device.number:3}  {printable(device.name)}  ({device.channels} channels, {device.rate} Hz{mark})")
    if not found:
        print("no microphone was found")
