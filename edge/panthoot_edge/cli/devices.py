from typer import Typer

app = Typer()


@app.command()
def devices() -> None:
    """List the microphones. To use one, give its name, or a part of that, to `listen --input`."""
    from panthoot_edge.audio.devices import input_devices
    from panthoot_edge.common.text import printable
    from panthoot_edge.common.wording import say_next

    found = input_devices()
    for device in found:
        mark = ", the default" if device.is_default else ""
        print(f"{device.number:3}  {printable(device.name)}  ({device.channels} channels, {device.rate} Hz{mark})")
    if not found:
        print("No microphone was found. Plug one in, and run this again.")
    else:
        usual = next((device for device in found if device.is_default), found[0])
        say_next("to check a microphone", "doctor", "guard", "--input", usual.name)
